import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.contact import distance_behind, nearest_surface
from egopose.geometry.depth import depth_to_points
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
