from pathlib import Path

import pytest

from egopose.ablation import ROWS, row_config
from egopose.cli.options import key_values
from egopose.errors import EgoposeError
from egopose.training.config import CONFIGS, compose_config
from egopose.training.optimisation import learning_rates, rate_factor


def test_the_paper_experiment_is_the_supplement():
    config = compose_config(["experiment=paper"])
    parts, recipes = config.model.parts, config.recipes

    def row(stage):
        recipe, optimiser = recipes[stage], recipes[stage].optimizer
        assert optimiser.schedule == "constant"
        return (recipe.mix, optimiser.name, optimiser.lr, optimiser.weight_decay, recipe.steps, recipe.batch_size)

    assert row("depth") == ({"egogta": 1}, "adam", 1e-4, 1e-4, 40_000, 16)
    assert row("segmentation") == ({"egogta": 1}, "adadelta", 1e-6, 1e-3, 2_000, 32)
    assert row("inpainting") == ({"egogta": 1, "egopw_scene": 1}, "adam", 1e-4, 1e-4, 28_000, 16)
    assert row("pose") == ({"egopw_scene": 1}, "adam", 1e-3, 0, 24_000, 64)
    assert recipes["inpainting"].optimizer.lr_by_prefix is None
    assert recipes["pose"].optimizer.lr_by_prefix == {"pose/heatmap": 0} and recipes["pose"].scene_from == "labels"
    assert (recipes["heatmap"].mix, recipes["finetune"].mix) == ({"egopw": 1}, {"sceneego": 1})
    assert recipes["depth"].start == recipes["segmentation"].start == config.checkpoints / "pretrained"
    assert (parts["depth"].image_size, parts["segmentation"].image_size) == ((256, 256), (473, 473))
    assert (parts["inpainting"].settings["side"], parts["inpainting"].settings["takes_mask"]) == (256, True)
    assert [parts["pose"].settings[key] for key in ("resolution", "features", "intersection")] == [64, 32, True]


def test_segmentation_rates_by_stage():
    from torch import nn

    from egopose.networks.hrnet import HRNetSegmenter

    optimiser = compose_config(["model=paper"]).recipes["segmentation"].optimizer
    rates = learning_rates(nn.ModuleDict({"segmentation": HRNetSegmenter("hrnet_w18_small")}), optimiser)
    assert all(rate == (1e-3 if ".stage4." in name or ".head." in name else 1e-6) for name, rate in rates.items())


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.experiment)
def test_ablation_rows_go_on_top_of_the_paper(row):
    config = row_config(row, ["experiment=paper"])
    assert config.recipes["pose"].steps == 24_000
    assert config.model.parts["pose"].settings["heatmap"]["backbone"] == "resnet50"


@pytest.mark.parametrize("name", sorted(file.stem for file in (CONFIGS / "experiment").glob("*.yaml")))
def test_every_experiment_resolves(name):
    inputs = "data.options.motions=clips", "recipes.pose.start=model"
    config = compose_config([f"experiment={name}", *(inputs if name.startswith(("bundled", "realtime")) else ())])
    assert config.model.name in ("small", "paper", "realtime", "realtime_light")


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("trainer.max_step=3", "max_step"),
        ("+trainer.max_step=3", "max_step"),
        ("recipes.pose.loss.joint=1", "loss.joint"),
        ("recipes.pose.loss={joint: 1}", "recipes.pose.loss"),
        ("recipes.pos.steps=1", "recipes.pos"),
        ("data.options.hieght=128", "hieght"),
        ("sources.egopw.root=here", "sources.egopw"),
        ("stage=inpaint", "inpainting"),
        ("recipes.pose.batch_size=0", "batch_size"),
        ("model.parts.pose.settings.sides=2", "sides"),
        ("model.parts.pose.settings.heatmap.width=8", "heatmap.width"),
        ("model.parts.direct_depth.network=hrnet", "direct_depth.network"),
        ("recipes.pose.optimizer.momentum=0.5", "only sgd"),
        ("model.parts.depth.settings.backbone=vit_tiny_patch16_224", "strides"),
        ("pose", "key=value"),
        ("seed=1,2", "seed=1,2"),
        ("trainer.devices=[0,", "key=value"),
        ("experiment=bundled", "needs a value for data.options.motions"),
    ],
)
def test_misspelt_settings_are_refused(cli, override, cause):
    assert cli("train", override, ok=False).fails_with(cause)


def test_settings_that_no_file_spells_out_need_no_plus():
    config = compose_config(["model.fovea=30", "recipes.pose.augment.detail=0.5", "data.options.height=128"])
    assert (config.model.fovea, config.recipes["pose"].augment.detail, config.data.options["height"]) == (30, 0.5, 128)


def test_a_setting_does_not_replace_the_reference_that_it_lies_in(tmp_path):
    (experiments := tmp_path / "configs" / "experiment").mkdir(parents=True)
    mine = "# @package _global_\nrecipes:\n  finetune:\n    augment: ${recipes.pose.augment}"
    (experiments / "mine.yaml").write_text(mine)
    assert compose_config(["experiment=mine", "recipes.pose.augment.detail=0.5"]).recipes["finetune"].augment.detail
    with pytest.raises(EgoposeError, match=r"finetune\.augment\.detail"):
        compose_config(["experiment=mine", "recipes.finetune.augment.detail=0.5"])


@pytest.mark.parametrize(
    "text", ["José/数据", "set (2)", "a,b", "lr=3", "2027_01", "1.10", "Bob's", "true", "[old] x", r"\\server\set"]
)
def test_paths_and_names_mean_what_they_say(text):
    config = compose_config([f"data_root={text}", f"recipes.pose.tag={text}", f"data.options.motions={text}"])
    assert config.data.root == Path(text, "synthetic")
    assert config.recipes["pose"].tag == config.data.options["motions"] == text


def test_hydras_own_syntax_still_holds():
    config = compose_config(["recipes.pose.start=null", "data.root='a b'", "cache=${data.root}/é", "seed=3"])
    assert (config.recipes["pose"].start, config.cache, config.seed) == (None, Path("a b/é"), 3)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    (experiments := tmp_path / "Bob's" / "configs" / "experiment").mkdir(parents=True)
    (experiments / "mine.yaml").write_text("# @package _global_\ndata_root: ~/sets")
    monkeypatch.chdir(tmp_path / "Bob's")
    config = compose_config(["experiment=mine", "data.options.motions=~/cmu"])
    assert config.data.root == Path.home() / "sets/synthetic"
    assert config.data.options["motions"] == str(Path.home() / "cmu")
    assert key_values(["motions=~/cmu"], "--option") == {"motions": str(Path.home() / "cmu")}


def test_schedules():
    assert [rate_factor("step", step, 20) for step in (0, 4, 5, 19)] == pytest.approx([1, 1, 0.1, 0.001])
    assert rate_factor("poly", 50, 100) == pytest.approx(0.5**0.9)
    assert [rate_factor("cosine", step, 100) for step in (0, 50, 100)] == pytest.approx([0.25, 0.5, 0])


def test_warming_up_follows_the_clock_too():
    assert rate_factor("warm", 10, 1_000_000, time_spent=0.05) == 1


def test_a_mix_replaces_the_experiments():
    assert compose_config(["experiment=adapt", "recipes.pose.mix={synthetic:1}"]).recipes["pose"].mix == {
        "synthetic": 1
    }


def test_data_settings_that_a_source_would_hide_are_refused(cli):
    command = "train", "experiment=paper", "stage=heatmap", "data=egopw", "+data.options.test_sequences=[chao/out]"
    assert cli(*command, ok=False).fails_with("sources.egopw")


def test_every_ablation_row_fine_tunes_at_one_rate():
    assert {row_config(row, ["experiment=paper"]).recipes["finetune"].optimizer.lr for row in ROWS} == {1e-4}
