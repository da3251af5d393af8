import math
import os
import shutil

import torch

from egopose.models.folder import ModelFolder
from tests.training.shortcuts import train

SHRUNK = (
    "model.parts.depth.settings.backbone=legacy_seresnext26_32x4d",  # SENet-154's widths, and a seventh of its weights
    *(f"model.parts.{part}.image_size=[64,64]" for part in ("segmentation", "depth", "heatmap")),
    "model.parts.inpainting.settings.side=64",
    "model.parts.pose.scene_side=64",
    "model.parts.pose.settings.resolution=32",
)


def test_every_stage_trains_two_steps(synthetic, tmp_path):
    """The paper's own sizes take four minutes."""
    sizes = () if os.environ.get("EGOPOSE_THOROUGH") else SHRUNK
    once = "trainer.validation_frames=1", "trainer.checkpoint_minutes=100"
    model = train(synthetic, tmp_path, "model=paper", "stage=all", *once, *sizes)
    assert set(model.card.provenance) == {"depth", "segmentation", "inpainting", "pose"}
    assert all(p.recipe["steps"] == 2 and p.validation for p in model.card.provenance.values())
    assert math.isfinite(model.card.provenance["pose"].validation["mpjpe"])
    # The paper freezes the image features, batch statistics included.
    pretrained = ModelFolder.open(next(model.path.parent.glob("paper-heatmap-*"))).state("heatmap")
    pose = model.state("pose")
    assert all(torch.equal(value, pose[f"heatmap.{key}"]) for key, value in pretrained.items())
    shutil.rmtree(model.path.parent)
