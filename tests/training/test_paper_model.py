import math
import shutil

import torch

from egopose.models.folder import ModelFolder
from tests.training.shortcuts import train


def test_every_stage_trains_two_steps_at_full_size(synthetic, tmp_path):
    model = train(
        synthetic, tmp_path, "model=paper", "stage=all", "trainer.validation_frames=1", "trainer.checkpoint_minutes=100"
    )
    assert set(model.card.provenance) == {"depth", "segmentation", "inpainting", "pose"}
    assert all(p.recipe["steps"] == 2 and p.validation for p in model.card.provenance.values())
    assert math.isfinite(model.card.provenance["pose"].validation["mpjpe"])
    # The paper freezes the image features, batch statistics included.
    pretrained = ModelFolder.open(next(model.path.parent.glob("paper-heatmap-*"))).state("heatmap")
    pose = model.state("pose")
    assert all(torch.equal(value, pose[f"heatmap.{key}"]) for key, value in pretrained.items())
    shutil.rmtree(model.path.parent)
