import csv
from pathlib import Path

import pytest
import torch
from pytorch_lightning.callbacks import ModelCheckpoint, Timer

from egopose import EgoposeError
from egopose.io.files import exclusive
from egopose.models.folder import ModelFolder
from egopose.synthesis.generator import synthesize
from egopose.training import fitting
from egopose.training.config import LoggerConfig
from egopose.training.logging import build_loggers, close_loggers, wandb_mode
from egopose.training.stages.base import Stage
from tests.training.shortcuts import quick, train

TRAIN_SCRIPT = Path(__file__).parents[2] / "train.py"


def test_a_stage_trains_what_it_needs_first_and_only_once(cli, synthetic, tmp_path):
    command = ("train", "stage=inpainting", *quick(synthetic, tmp_path))
    assert "inpainting needs depth, which is not trained yet" in cli(*command).err
    assert cli(*command).err.count("already trained") == 3
    depth, inpainting, segmentation = (ModelFolder.open(path) for path in sorted(Path("checkpoints").iterdir()))
    assert inpainting.card.checksums["depth"] != depth.card.checksums["depth"]
    assert inpainting.card.checksums["segmentation"] == segmentation.card.checksums["segmentation"]
    assert cli(*command, "recipes.inpainting.optimizer.lr=1e-4").err.count("already trained") == 2
    (depth.path / "depth.safetensors").write_bytes(b"cut")
    assert cli(*command, ok=False).fails_with(depth.path.name, "damaged")


def test_losses_pictures_and_config_are_logged_offline(synthetic, tmp_path):
    model = train(synthetic, tmp_path, "stage=segmentation", "logger.wandb=true")
    rows = list(csv.DictReader(next(model.path.glob("logs/*/metrics.csv")).read_text().splitlines()))
    assert any(row["train/loss"] for row in rows) and any(row["val/iou"] for row in rows)
    assert list(model.path.glob("pictures/*.png")) and (model.path / "config.yaml").is_file()
    assert list(model.path.glob("wandb/offline-run-*/files/media/images/val/*.png"))


def test_wandb_follows_a_change_of_directory(tmp_path, monkeypatch):
    for place in (tmp_path / "first", tmp_path / "second"):
        (place / "run").mkdir(parents=True)
        monkeypatch.chdir(place)
        close_loggers(build_loggers(Path("run"), LoggerConfig(wandb=True, project="p", entity=None), {}), failed=False)
        assert len(list(place.glob("run/wandb/offline-run-*/*.wandb"))) == 1


def test_wandb_syncs_only_when_logged_in(monkeypatch, tmp_path):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.delenv("WANDB_API_KEY", raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert wandb_mode() == "offline"
    (tmp_path / "netrc").write_text("machine api.wandb.ai login user password key")
    assert wandb_mode() == "online"


REALTIME = ("model=realtime", "recipes.pose.image_side=64")
FROM_THE_RENDERER = ("data.options.endless=true", "recipes.pose.pool={frames: 4, reuse: 2}", "trainer.workers=1")


@pytest.mark.parametrize("model", [("stage=segmentation",), REALTIME, (*REALTIME, *FROM_THE_RENDERER)])
def test_a_resumed_run_ends_with_the_same_weights(synthetic, tmp_path, monkeypatch, model):
    settings = (*model, "trainer.max_steps=5", "trainer.checkpoint_minutes=1e-9", "trainer.accumulate_grad_batches=1")
    unbroken = train(synthetic, tmp_path / "a", *settings)
    step, steps, draws = Stage.training_step, [], []

    def failing(self, *arguments):
        steps.append(self.global_step)
        if steps == [0, 1, 2, 3]:
            raise MemoryError
        with torch.random.fork_rng():  # the unbroken run made no such draw
            draws.append(float(torch.rand(())))
        return step(self, *arguments)

    monkeypatch.setattr(Stage, "training_step", failing)
    with pytest.raises(MemoryError):
        train(synthetic, tmp_path / "b", *settings)
    assert train(synthetic, tmp_path / "b", *settings).card.checksums == unbroken.card.checksums
    assert len(set(draws)) == 5
    assert steps == [0, 1, 2, 3, 3, 4]


def test_no_checkpoint_falls_within_an_accumulated_step(synthetic, tmp_path, monkeypatch):
    batches = []
    monkeypatch.setattr(ModelCheckpoint, "on_train_batch_end", lambda *arguments: batches.append(arguments[-1]))
    train(
        synthetic,
        tmp_path,
        "stage=segmentation",
        "recipes.segmentation.batch_size=4",
        "trainer.accumulate_grad_batches=2",
    )
    assert batches == [1, 3]


def test_synchronised_batch_norm_leaves_the_network_as_it_is(synthetic, tmp_path, monkeypatch):
    """As on several GPUs, up to the Trainer."""
    images, seen = torch.rand(2, 64, 64, 3) * 255, {}

    def depths(stage):
        return stage.pipeline.eval().run("depth", images)

    def fit(stage, *arguments):
        seen.update(stage=stage, before=depths(stage))
        return fitting.fit(stage, *arguments)

    def trainer(**settings):
        assert not settings.get("sync_batchnorm")
        raise MemoryError

    monkeypatch.setattr("egopose.training.run.fit", fit)
    monkeypatch.setattr(fitting, "uses_cuda", lambda _: True)
    monkeypatch.setattr(fitting, "Trainer", trainer)
    with pytest.raises(MemoryError):
        train(synthetic, tmp_path, "stage=depth", "trainer.devices=2", "trainer.precision=32", "trainer.workers=0")
    assert any(isinstance(module, torch.nn.SyncBatchNorm) for module in seen["stage"].modules())
    torch.testing.assert_close(depths(seen["stage"]), seen["before"], rtol=1e-4, atol=1e-4)


def test_finetune_has_no_start_of_its_own(synthetic, tmp_path):
    with pytest.raises(EgoposeError, match=r"recipes\.pose\.start"):
        train(synthetic, tmp_path, *REALTIME, "stage=finetune", "recipes.finetune.steps=1", "recipes.finetune.start=a")


def test_a_limit_on_time_ends_the_stage_and_its_schedule(synthetic, tmp_path, monkeypatch):
    rates, step = [], Stage.training_step

    def a_minute_long(self, *arguments):
        rates.append(self.trainer.optimizers[0].param_groups[0]["lr"])
        return step(self, *arguments)

    monkeypatch.setattr(Stage, "training_step", a_minute_long)
    monkeypatch.setattr(Timer, "time_elapsed", lambda *_: 60.0 * len(rates))
    model = train(synthetic, tmp_path, "stage=segmentation", "trainer.max_steps=20", "recipes.segmentation.minutes=4")
    record = model.card.provenance["segmentation"]
    assert record.recipe["steps"] == 4 and "iou" in record.validation
    assert [rate / rates[0] for rate in rates] == pytest.approx([1, 0.854, 0.5, 0.146], abs=1e-3)


@pytest.mark.parametrize("cause", ["The loss became nan", "weights stopped being finite"])
def test_a_nan_loss_stops_the_run_and_keeps_the_checkpoint(synthetic, tmp_path, monkeypatch, cause):
    diverging, weighted = ("trainer.max_steps=9", "trainer.checkpoint_minutes=1e-9"), Stage.weighted_loss

    def ruined(self, terms):
        """From the fourth step on: the loss itself, or only its gradient."""
        loss = weighted(self, terms)
        if self.global_step < 3:
            return loss
        return loss * torch.nan if "loss" in cause else loss + (0 * loss).sqrt()

    monkeypatch.setattr(Stage, "weighted_loss", ruined)
    with pytest.raises(EgoposeError, match=cause):
        train(synthetic, tmp_path, "stage=segmentation", *diverging)
    folder = next((tmp_path / "checkpoints").iterdir())
    assert (folder / "last.ckpt").is_file() and not (folder / "card.json").exists()
    assert all(tensor.isfinite().all() for tensor in torch.load(folder / "last.ckpt")["state_dict"].values())
    with exclusive(folder), pytest.raises(EgoposeError, match="in use"):
        train(synthetic, tmp_path, "stage=segmentation", *diverging)
    whole = (folder / "last.ckpt").read_bytes()
    middle = len(whole) // 2
    (folder / "last.ckpt").write_bytes(whole[:middle] + (bytes(99) + whole[middle + 99 :]) * ("loss" in cause))
    with pytest.raises(EgoposeError, match=r"last\.ckpt is damaged"):
        train(synthetic, tmp_path, "stage=segmentation", *diverging)


def test_a_light_model_grows_and_adapts_but_a_grown_one_does_not_shrink(cli, synthetic, tmp_path):
    light = train(synthetic, tmp_path, "model=realtime_light")
    grown = train(synthetic, tmp_path, "model=realtime", f"recipes.pose.start={light.path}")
    before, after = light.state("pose"), grown.state("pose")
    assert set(before) < set(after) and (after["graph.queries"] - before["graph.queries"]).abs().max() < 0.02
    with pytest.raises(EgoposeError, match="choose the model it was made with"):
        train(synthetic, tmp_path, "model=realtime_light", f"recipes.pose.start={grown.path}")
    few = (*quick(synthetic, tmp_path)[1:], "sources.empty_rooms.options.frames=3")
    cli("adapt", "--weights", light.path, "--frames", 9, "--out", "adapted", *few)
    assert set(ModelFolder.open(Path("adapted")).state("pose")) == set(before)


def test_a_start_of_another_shape_gives_all_but_its_last_layer(synthetic, tmp_path):
    start = train(synthetic, tmp_path, "stage=segmentation", "model.parts.segmentation.settings.classes=20")
    tuned = train(
        synthetic,
        tmp_path,
        "stage=segmentation",
        f"recipes.segmentation.start={start.path}",
        "recipes.segmentation.optimizer.lr=1e-12",
        "seed=1",
    )
    before, after = start.state("segmentation"), tuned.state("segmentation")
    torch.testing.assert_close(after["head.0.weight"], before["head.0.weight"])
    assert len(after["head.3.bias"]) == 2


def test_a_pose_network_with_a_start_needs_no_heatmap_stage(synthetic, tmp_path, small_model):
    overrides = "stage=pose", "model.scene_input=none", f"recipes.pose.start={small_model.path}"
    with pytest.raises(EgoposeError, match="channels=rgb"):
        train(synthetic, tmp_path, *overrides, "++model.parts.pose.channels=bgr")
    with pytest.raises(EgoposeError, match="takes no image"):
        train(synthetic, tmp_path, "stage=inpainting", "++recipes.inpainting.image_side=64")
    tuned = train(synthetic, tmp_path, *overrides)
    assert list(tuned.path.parent.glob("small-*")) == [tuned.path]


def test_direct_depth_starts_from_a_depth_network(synthetic, tmp_path):
    """As the paper's ablation does, from the NYU weights."""
    start = train(synthetic, tmp_path, "stage=depth")
    recipe = f"recipes.direct_depth.start={start.path}", "recipes.direct_depth.optimizer.lr=1e-12"
    tuned = train(synthetic, tmp_path, "stage=direct_depth", *recipe, "seed=1")
    after = dict(tuned.network("direct_depth").named_parameters())
    torch.testing.assert_close(after, dict(start.network("depth").named_parameters()))


def test_every_source_of_a_mix_is_on_the_card_and_in_the_folders_name(synthetic, tmp_path):
    synthesize(other := tmp_path / "other", 3, height=32)
    mix = f"+sources.more={{name:synthetic,root:{other}}}", "recipes.pose.mix={synthetic:1,more:1}", "model=mean_pose"
    model = train(synthetic, tmp_path, *mix)
    assert {name: data["frames"] for name, data in model.card.provenance["pose"].data.items()} == {
        "synthetic": 36,
        "more": 1,
    }
    assert train(other, tmp_path, *mix).path != model.path


def test_one_device_under_several_slurm_tasks(synthetic, tmp_path, monkeypatch):
    for name, value in {"NTASKS": "4", "PROCID": "0", "JOB_NAME": "job"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert "heatmap" in train(synthetic, tmp_path, "stage=heatmap").card.checksums
    monkeypatch.setattr("egopose.training.fitting.is_first_process", lambda: False)
    with pytest.raises(EgoposeError, match="would save nothing"):
        train(synthetic, tmp_path, "stage=heatmap")


def test_a_full_gpu_names_the_remedy(synthetic, tmp_path, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Stage, "training_step", full)
    with pytest.raises(EgoposeError, match="accumulate_grad_batches from 1"):
        train(synthetic, tmp_path, "stage=segmentation")
