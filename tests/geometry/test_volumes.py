import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.camera import PinholeCamera
from egopose.geometry.contact import distance_behind, nearest_surface
from egopose.geometry.depth import clean_depth, depth_along, depth_to_points
from egopose.geometry.sampling import cell_pixels, lift_features, soft_argmax
from egopose.geometry.voxels import VoxelGrid

CAMERA = CALIBRATIONS["sceneego"].centred(256)
GRID = VoxelGrid(2.4, 24)


def floor_at(height):
    return (height / CAMERA.pixel_rays()[..., 2].clamp(min=0.01)).clamp(max=10)[None]


@given(st.integers(0, 24**3 - 1))
def test_a_point_marks_its_own_voxel_and_soft_argmax_finds_it(index):
    point = GRID.points()[index]
    occupancy = GRID.voxelise((point + 0.03)[None, None], torch.ones(1, 1, dtype=torch.bool)).flatten(1)
    assert occupancy.nonzero()[:, 1].tolist() == [index]
    torch.testing.assert_close(soft_argmax(occupancy * 50, GRID.points())[0][0], point)


def test_each_floor_of_a_batch_fills_one_layer():
    occupancy = GRID.voxelise(*depth_to_points(torch.cat([floor_at(1.0), floor_at(1.7), floor_at(0)]), CAMERA))
    assert [volume.sum((0, 1)).nonzero().flatten().tolist() for volume in occupancy] == [[10], [17], []]
    assert occupancy[0, :, :, 10].all()


def test_lifting_reads_features_at_each_projection():
    ramp = cell_pixels(torch.empty(32, 32), CAMERA.size).T.reshape(1, 2, 32, 32)
    points = torch.tensor([[[0.3, -0.4, 1.0], [-0.9, 0.1, 0.4], [0.0, 0.1, -1.0]]])
    lifted = lift_features(ramp, CAMERA, points)[0].T
    torch.testing.assert_close(lifted[:2], CAMERA.project(points[0, :2]))
    assert not lifted[2].any()


def test_joints_above_and_below_a_floor():
    joints = torch.tensor([[[0, 0, 1.4], [0, 0, 1.6]]])
    assert distance_behind(joints, floor_at(1.5), CAMERA)[0].tolist() == pytest.approx([-0.1, 0.1], abs=1e-3)
    assert nearest_surface(joints, floor_at(1.5), CAMERA)[0, 0].tolist() == pytest.approx([0, 0, 1.5], abs=0.011)


def test_the_distance_behind_a_surface_runs_along_the_ray():
    small_sphere = torch.ones(1, 8, 8)
    assert distance_behind(torch.tensor([[[1.2, 0, 0.9]]]), small_sphere, CAMERA).item() == pytest.approx(0.5)


def test_unknown_depth_is_no_surface_and_blurs_into_none():
    camera, depth = PinholeCamera.create((2, 1), (1, 1), (0.5, 0)), torch.tensor([[[2.0, 0]]])
    joints = torch.tensor([[[-0.01, 0, 0.1], [0.01, 0, 0.1]]])
    assert depth_along(depth, camera, joints).tolist() == [[2, 0]]
    assert (distance_behind(joints, depth, camera) < -1).all()
    assert nearest_surface(joints, depth, camera).norm(dim=-1)[0].tolist() == pytest.approx([2, 2])


def test_the_sky_and_the_corners_outside_the_lens_are_no_surface():
    depth = torch.ones(1, 8, 8)
    depth[0, 4, 4] = 10
    valid = depth_to_points(depth, CAMERA)[1].view(8, 8)
    assert [valid[3, 3], valid[3, 7], valid[4, 4], valid[0, 0]] == [True, True, False, False]
    corner = CAMERA.rays(torch.tensor([[[30.0, 30]]]))
    assert depth_along(depth, CAMERA, corner).item() == 0


def test_nan_depth_is_unknown_and_infinite_depth_is_far():
    assert clean_depth(np.array([np.nan, -1, 2, 1e10, np.inf])).tolist() == [0, 0, 2, 10, 10]
