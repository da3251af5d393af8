"""The paths that only a GPU takes."""

import json
from pathlib import Path

import pytest
import torch

import egopose
from egopose.datasets.augmentation import Augmentation
from egopose.datasets.registry import open_dataset
from egopose.datasets.sample import Batch
from egopose.io.images import read_rgb
from egopose.synthesis.egobody import synthesize_egobody
from tests.training.shortcuts import train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def joints(weights, synthetic, precision, device):
    """Of one frame at a time and of a batch, with and without hints."""
    reader, estimator = open_dataset("synthetic", synthetic), egopose.load(weights, precision, device)
    samples = [reader.load(frame) for frame in reader.index("test").frames]
    frames = [estimator.frame(sample.image) for sample in samples]
    hinted = [estimator(s.image, scene_depth=s.scene_depth, body_height=s.body_height) for s in samples]
    return torch.stack([found.joints for found in [*estimator.predict(frames), *hinted]])


@pytest.mark.parametrize(("precision", "metres"), [("fp32", 1e-4), ("auto", 2e-3), ("compiled", 2e-3)])
def test_the_bundled_model_agrees_with_the_cpu(synthetic, precision, metres):
    ours, theirs = joints(None, synthetic, precision, "cuda"), joints(None, synthetic, "fp32", "cpu")
    assert (ours - theirs).norm(dim=-1).mean() < metres


@pytest.mark.parametrize("model", ["small", "paper", "realtime"])
def test_every_stage_trains_and_the_result_runs_on_both_devices(synthetic, tmp_path, model):
    trained = train(synthetic, tmp_path, f"model={model}", "stage=all", "trainer.workers=1")
    image = read_rgb(next(synthetic.glob("test/*/image/*")))
    ours, theirs = (egopose.load(trained.path, "fp32", device)(image).joints for device in ("cuda", "cpu"))
    assert (ours - theirs).norm(dim=-1).mean() < 2e-3
    assert egopose.load(trained.path, "auto", "cuda")(image).joints.isfinite().all()


@pytest.mark.parametrize("faster", ["cuda_graphs", "compile"])
def test_faster_training_from_the_renderer_agrees_with_eager(synthetic, tmp_path, faster):
    settings = ("model=realtime_light", "data.options.endless=true", "trainer.max_steps=6", "trainer.workers=1")
    settings += ("recipes.pose.pool={frames: 8, reuse: 2}", "recipes.pose.optimizer.lr=1e-4")
    ours, theirs = (
        train(synthetic, tmp_path / mode, *settings, f"trainer.{faster}={mode}").card.provenance["pose"].validation
        for mode in ("true", "false")
    )
    assert ours["mpjpe"] == pytest.approx(theirs["mpjpe"], rel=0.05)


def test_the_other_persons_model_trains(tmp_path):
    synthesize_egobody(tmp_path / "set", workers=1, frames=15, height=90)
    augment = "recipes.interactee.augment={extreme_crops: 0.5, motion_blur: 0.5}"
    card = train(tmp_path / "set", tmp_path, "stage=interactee", "trainer.workers=0", augment).card
    assert all(0 < value < 1e4 for value in card.provenance["interactee"].validation.values())


def test_augmentation_agrees_with_the_cpu(synthetic):
    reader = open_dataset("synthetic", synthetic)
    batch = Batch.collate([reader.load(frame) for frame in reader.index("test").frames])
    augment = Augmentation(rotation=20, zoom=(0.8, 1.2), shift=0.1, colour=0.3, hue=0.5, motion_blur=0.5)
    pairs = zip(augment(batch.to("cuda"), 0, 0).tensors(), augment(batch, 0, 0).tensors(), strict=True)
    assert all((ours.cpu().float() - theirs.float()).abs().mean() < 0.05 for ours, theirs in pairs)


def test_eval_uses_the_gpu(cli, synthetic):
    for device in ("auto", "cpu"):
        cli("eval", "--root", synthetic, "--device", device, "--json", f"{device}.json")
    ours, theirs = (json.loads(Path(f"{device}.json").read_text()) for device in ("auto", "cpu"))
    assert "cuda" in json.dumps(ours) and ours["metrics"]["mpjpe"] == pytest.approx(theirs["metrics"]["mpjpe"], abs=0.1)
