import base64
import json
import re

import numpy as np
import torch

from egopose.geometry.camera import PinholeCamera
from egopose.geometry.skeleton import JOINT_NAMES
from egopose.io.poses import Poses
from egopose.prediction import Maps
from egopose.viz.maps import colour_depth
from egopose.viz.page import view_page
from egopose.viz.scene import _splatted, draw_scene
from egopose.viz.skeleton import draw_pose

CAMERA = PinholeCamera.create((400, 400), (200, 200), (199.5, 199.5))


def standing():
    """In the head camera's frame, with the neck nearest and the right side at x = 0.5."""
    sides = [{"right": 0.5, "left": -0.5}.get(name.partition("_")[0], 0) for name in JOINT_NAMES]
    return torch.tensor([sides, [0.0] * 15, [0.3] + [1.0] * 14]).T


def orange_and_blue(picture):
    """The median column and row of each."""
    red, _, blue = np.moveaxis(picture.astype(int), -1, 0)
    return [np.median(np.argwhere(where), 0)[::-1] for where in (red > blue + 100, blue > red + 100)]


def test_the_right_side_is_orange_and_lands_where_a_scaled_frame_has_it():
    picture = draw_pose(
        np.zeros((200, 200, 3), np.uint8), standing() * torch.tensor([1, 1, 0]) + torch.eye(3)[2], CAMERA
    )
    columns = np.flatnonzero(picture.any((0, 2)))
    assert np.allclose(columns[[0, -1]], (49.5, 149.5), atol=4)
    assert picture[98, 150, 0] > 200 > picture[98, 150, 2] and picture[98, 50, 2] > 200 > picture[98, 50, 0]


def test_the_3d_picture_faces_the_wearer_upright():
    picture = draw_scene(standing(), Maps(CAMERA), np.zeros((400, 400, 3), np.uint8), 300)
    right, left = orange_and_blue(picture)
    neck = np.median(np.argwhere(picture.min(-1) > 200), 0)
    assert right[0] < left[0] and neck[0] < min(right[1], left[1])


def test_near_points_hide_far_ones_and_those_out_of_view_are_left_out():
    points = torch.tensor([[0, 0, 1.0], [0, 0, 2], [9, 0, 1]]) + torch.tensor([0.001, 0.001, 0])
    picture = _splatted(points, 255 * np.eye(3, dtype=np.uint8), CAMERA)
    assert (picture == 255).sum((0, 1)).tolist() == [9, 0, 0]
    assert not np.ptp(_splatted(points[:0], np.empty((0, 3), np.uint8), CAMERA))


def test_near_is_red_far_is_blue_and_unknown_is_black():
    near, far, unknown = colour_depth(np.float32([[0.4, 4, 0]]))[0]
    assert near.argmax() == 0 and far.argmax() == 2 and not unknown.any()


def test_the_page_holds_millimetres():
    poses = Poses(np.array(["a"]), standing()[None].numpy(), None, None, np.array([True]))
    packed = json.loads(re.search(r'"joints": ("[^"]*")', view_page(poses, {}))[1])
    assert np.frombuffer(base64.b64decode(packed), "<i2")[:6].tolist() == [0, 0, 300, 500, 0, 1000]
