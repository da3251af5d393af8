from dataclasses import replace

import pytest
import torch

from egopose.datasets.sample import Batch
from egopose.models.card import Architecture
from egopose.models.pipeline import Pipeline, SceneMaps
from egopose.training.confidence import calibrate_confidence, fit_scaling
from tests.networks.test_realtime import LIGHT


def test_a_few_joints_change_the_confidence_little():
    assert fit_scaling(torch.ones(3), torch.ones(3)) == pytest.approx((1.05, 0.05), abs=0.01)


def test_calibration_folds_the_fit_into_the_confidence_and_moves_no_joint(samples):
    torch.manual_seed(0)
    part = {"network": "realtime", "settings": LIGHT, "image_size": (64, 64)}
    pipeline, batch = (
        Pipeline(Architecture(name="light", parts={"pose": part}, scene_input="own")),
        Batch.collate(samples[:2]),
    )
    for parameter in pipeline.parts["pose"].graph.correction.parameters():  # it starts silent
        parameter.data += 0.1 * torch.randn_like(parameter)

    @torch.no_grad()
    def answer():
        return pipeline.eval().pose(batch.image, batch.camera, SceneMaps())

    before, close = answer(), (torch.arange(15) < 4).expand(2, 15)
    truth = before.joints + torch.where(close, 0.09, 0.11)[..., None] * torch.tensor([1, 0, 0])
    truth[1] = torch.nan
    calibrate_confidence(pipeline.train(), [replace(batch, joints=truth)], torch.device("cpu"))
    after, (scale, shift) = answer(), fit_scaling(before.confidence_logits[0], close[0])
    torch.testing.assert_close(after.confidence_logits, scale * before.confidence_logits + shift, atol=1e-4, rtol=0)
    torch.testing.assert_close(after.joints, before.joints)
