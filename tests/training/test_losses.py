import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from egopose.datasets.sample import Batch, Sample
from egopose.geometry.camera import FoveatedCamera
from egopose.geometry.skeleton import bone_lengths
from egopose.geometry.voxels import VoxelGrid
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
    volume_loss,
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


def test_hu_loss_tells_a_slope_from_its_opposite():
    """Sobel gives ±1 along x, and so the normals are square to each other."""
    truth = (1 + torch.arange(5.0) / 8).expand(1, 5, 5).clone()
    predicted = truth.flip(2)
    truth[:, [0, -1]], truth[:, :, [0, -1]] = 0, 0  # only the middle pixel keeps all its neighbours
    terms = hu_depth_losses(predicted, truth)
    assert [terms["gradient"].item(), terms["normal"].item()] == pytest.approx([math.log(2.5 * 0.5), 1])


@pytest.mark.parametrize(
    ("predicted", "truth", "cost"), [(3, 2, 0.5), (5, 10, 0.5), (20, 10, 0), (math.e**3, 1, math.e - 1 + 2)]
)
def test_depth_costs_its_relative_error_which_far_off_grows_slowly(predicted, truth, cost):
    maps = (torch.full((1, 8, 8), float(depth)) for depth in (predicted, truth))
    assert log_depth_losses(*maps)["scene"].item() == pytest.approx(cost)


def test_edges_are_compared_along_both_axes_over_one_and_four_pixels():
    ramp = (0.1 * torch.arange(8.0)).exp().expand(1, 8, 8)
    for predicted in (ramp, ramp.mT):
        assert log_depth_losses(predicted, torch.ones(1, 8, 8))["scene_edges"].item() == pytest.approx((0.1 + 0.4) / 4)


def test_the_mask_loss_weighs_labelled_cells_by_their_area():
    logits, mask = torch.full((1, 1, 3), math.log(3)), torch.tensor([[[1, 0, 255]]], dtype=torch.uint8)
    found = mask_losses(logits, mask, torch.tensor([[[1.5, 0.5, 1]]]))["mask"]
    assert found.item() == pytest.approx(-(1.5 * math.log(0.75) + 0.5 * math.log(0.25)) / 2)


def test_body_parts_keep_their_classes_where_the_network_has_them():
    logits, mask = torch.tensor([0.1, 0.2, 0.7]).log().reshape(1, 3, 1, 1), torch.tensor([[[2]]], dtype=torch.uint8)
    assert segmentation_loss(logits, mask).item() == pytest.approx(-math.log(0.7))


def test_a_target_heatmap_spreads_over_a_fiftieth_of_the_width_and_only_in_view():
    joints = torch.tensor([[[0, 0, 1.0], [0, 0.1, -1]]])
    logits = torch.zeros(1, 2, 64, 64, requires_grad=True)
    seen, unseen = torch.autograd.grad(heatmap_loss(logits, joints, CAMERA), logits)[0][0]
    across = (1 / 64**2 - seen).sum(0)
    assert (across @ (torch.arange(64) - 31.5).square()).sqrt().item() == pytest.approx(64 / 50, abs=0.01)
    assert not unseen.any()


def test_the_volume_loss_reads_the_nearest_voxel_of_joints_in_the_cube():
    logits, joints = torch.zeros(1, 2, 8), torch.tensor([[[0.1, -0.9, 0.9], [0, 0, 5]]])
    logits[0, 0, 5] = math.log(7)
    assert volume_loss(logits, joints, VoxelGrid(2, 2)).item() == pytest.approx(math.log(2))


def frames_with(poses, **labels):
    return Batch.collate([Sample(np.zeros((8, 8, 3), np.uint8), CAMERA, pose, **labels) for pose in poses])


def terms_of(batch, joints, **outputs):
    return {name: term.item() for name, term in pose_losses(PoseOutput(joints, None, **outputs), batch).items()}


POSE = np.tile(np.float32([0, 0, 1]), (15, 1))


def test_missing_joints_and_poses_cost_nothing():
    partial = POSE.copy()
    partial[3] = np.nan
    batch = frames_with([POSE, partial, None])
    joints = (batch.joints + torch.tensor([0.03, 0, 0.04])).nan_to_num(5)
    expected = {"joints": 0.07 / 3, "distance": 0.05, "bones": 0, "lengths": 0}
    assert terms_of(batch, joints) == pytest.approx(expected, abs=1e-6)


def test_ray_and_range_are_measured_apart_for_joints_in_view():
    pose = POSE.copy()
    pose[3] = (0, 0.1, -3)
    batch = frames_with([pose])
    terms = terms_of(batch, batch.joints, first_joints=torch.tensor([0.5, 0, 0]).expand(1, 15, 3))
    assert [terms["ray"], terms["range"]] == pytest.approx([2**0.5, math.log(2)])


@pytest.mark.parametrize(("error", "chance"), [(0.09, 0.75), (0.11, 0.25)])
def test_confidence_is_the_chance_of_being_within_10_cm(error, chance):
    batch = frames_with([POSE])
    terms = terms_of(batch, (1 + error) * batch.joints, confidence_logits=torch.full((1, 15), math.log(3)))
    assert terms["confidence"] == pytest.approx(-math.log(chance))


def test_a_level_floor_is_a_label_and_a_missing_one_is_not():
    batch = replace(frames_with([POSE, POSE]), floor=torch.tensor([[0, 0, 1.5], [0, 0, 0]]))
    assert terms_of(batch, batch.joints, floor=torch.tensor([[0, 0, 1.25]] * 2))["floor"] == 0.25


def test_only_joints_that_truly_lie_before_the_bare_scene_penetrate_it():
    scene = np.full((8, 8), 1.5, np.float32)
    batch = frames_with([POSE, POSE, POSE, 2 * POSE], scene_depth=scene, depth_with_body=scene / 2)
    joints = torch.tensor([1.4, 1.6, 3, 2])[:, None, None] * torch.from_numpy(POSE)
    terms = terms_of(batch, joints, scene_depth=batch.scene_depth)
    assert [terms["penetration"], terms["scene"]] == pytest.approx([(0 + 0.1 + 0.3) / 3, 0])


def test_unlabelled_pixels_are_not_on_the_body():
    batch = frames_with([POSE], mask=np.uint8([[1, 255]]), depth_with_body=np.float32([[1, 5]]))
    assert terms_of(batch, batch.joints, body_depth=torch.ones(1, 1, 2))["body_depth"] == 0
