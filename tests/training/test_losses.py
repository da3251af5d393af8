import math
from dataclasses import replace

import pytest
import torch

from egopose.datasets.sample import Batch
from egopose.geometry.camera import FoveatedCamera
from egopose.geometry.skeleton import bone_lengths
from egopose.networks.pose import PoseOutput
from egopose.training.confidence import fit_scaling
from egopose.training.losses import (
    cell_areas,
    heatmap_loss,
    hu_depth_losses,
    log_depth_losses,
    mask_losses,
    segmentation_loss,
    sobel,
)
from egopose.training.pose_losses import pose_losses
from tests.geometry.test_volumes import CAMERA


def test_sobel_is_unnormalised():
    ramp = torch.arange(5.0).expand(1, 5, 5)
    assert sobel(ramp)[:, 0, 2, 2].abs().tolist() == [8, 0]


def test_hu_loss_of_a_perfect_and_a_shifted_map():
    truth = torch.rand(2, 8, 8, generator=torch.Generator().manual_seed(0)) + 1
    perfect = {name: value.item() for name, value in hu_depth_losses(truth, truth).items()}
    assert perfect == pytest.approx({"depth": math.log(0.5), "gradient": 2 * math.log(0.5), "normal": 0}, abs=1e-6)
    assert hu_depth_losses(truth + 1.5, truth)["depth"].item() == pytest.approx(math.log(2))


@pytest.mark.parametrize("losses", [hu_depth_losses, log_depth_losses])
def test_unknown_depth_costs_nothing(losses):
    truth = torch.full((1, 16, 16), 2.0)
    truth[0, 4, 4] = 0
    calm, wild = torch.full_like(truth, 2.5), torch.where(truth > 0, 2.5, 99)
    torch.testing.assert_close(losses(calm, truth), losses(wild, truth))


def test_unlabelled_pixels_cost_nothing():
    logits = torch.tensor([0, math.log(3)]).reshape(1, 2, 1, 1)
    assert segmentation_loss(logits, torch.tensor([[[1, 255]]], dtype=torch.uint8)).item() == pytest.approx(
        -math.log(0.75)
    )


def test_overlap_is_what_the_iou_lacks_on_labelled_pixels_of_frames_with_a_wearer():
    logits = torch.tensor([30.0, 30, -30, 30]).expand(2, 500, 4)
    masks = torch.tensor([[1, 0, 1, 255], [0, 0, 0, 0]], dtype=torch.uint8)[:, None].expand(2, 500, 4)
    assert mask_losses(logits, masks)["overlap"].item() == pytest.approx(2 / 3, abs=1e-3)


def test_a_foveated_cell_counts_for_its_share_of_the_frame():
    view = FoveatedCamera.create(96, math.radians(30), math.radians(100))
    areas = cell_areas(view, torch.empty(1, 96, 96))
    angles = view.pixel_rays()[None, ..., 2].acos().rad2deg()
    middle, field = angles < 50, angles < 100
    assert middle.sum() / field.sum() > 0.4
    assert areas[middle].sum() / areas[field].sum() == pytest.approx(0.25, abs=0.01)
    # The same holds of the losses, when only the middle is wrong.
    depth = log_depth_losses(1.0 + middle, field.float(), areas)["scene"]
    overlap = mask_losses(torch.where(middle, -30.0, 30), torch.where(field, 1, 255).byte(), areas)["overlap"]
    assert [depth.item(), overlap.item()] == pytest.approx([0.25, 0.25], abs=0.01)


def test_lengths_mind_a_shorter_bone_and_not_a_turned_one(samples):
    batch = Batch.collate(samples[:2])
    turned, shrunk = (
        pose_losses(PoseOutput(joints, torch.ones(2, 15), None), batch)
        for joints in (batch.joints.roll(1, -1), 0.9 * batch.joints)
    )
    assert turned["lengths"] < 1e-6 and turned["bones"] > 0.1
    torch.testing.assert_close(shrunk["lengths"], 0.1 * bone_lengths(batch.joints).mean())


def test_body_depth_counts_only_on_the_body(samples):
    batch = Batch.collate(samples[:2])
    depth = torch.where(batch.mask > 0, 2 * batch.depth_with_body, 99)
    terms = pose_losses(PoseOutput(batch.joints, torch.ones(2, 15), None, body_depth=depth), batch)
    assert terms["body_depth"].item() == pytest.approx(math.log(2))


def test_the_heatmap_loss_pulls_towards_the_projection():
    joints = torch.tensor([0.4, -0.2, 0.7]).expand(1, 15, 3)
    logits = torch.zeros(1, 15, 32, 32, requires_grad=True)
    row, column = divmod(torch.autograd.grad(heatmap_loss(logits, joints, CAMERA), logits)[0][0, 0].argmin().item(), 32)
    assert [column, row] == CAMERA.resized((32, 32)).project(joints[0, 0]).round().tolist()


def test_an_overconfident_network_is_scaled_back():
    generator = torch.Generator().manual_seed(0)
    honest = 2 * torch.randn(20_000, generator=generator)
    outcomes = torch.bernoulli(honest.sigmoid(), generator=generator)
    assert fit_scaling(2 * honest + 1, outcomes) == pytest.approx((0.5, -0.5), abs=0.04)
    assert fit_scaling(honest[:0], outcomes[:0]) == pytest.approx((1, 0), abs=1e-4)


def test_only_an_empty_frame_teaches_doubt_without_a_pose(samples):
    batch = Batch.collate(samples[:2])
    sure = PoseOutput(batch.joints, torch.ones(2, 15), confidence_logits=torch.full((2, 15), 5.0))
    unlabelled = replace(batch, joints=batch.joints * torch.nan)
    assert pose_losses(sure, unlabelled)["confidence"] == 0
    assert pose_losses(sure, replace(unlabelled, mask=0 * batch.mask))["confidence"] > 5
