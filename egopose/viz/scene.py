"""The pose and the scene around it, seen from outside."""

import cv2
import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor
from torch.nn.functional import normalize

from egopose.geometry.camera import PinholeCamera
from egopose.geometry.depth import depth_to_points
from egopose.geometry.sampling import resize_maps
from egopose.io.images import Rgb
from egopose.prediction import Maps
from egopose.viz.skeleton import draw_pose

# In the head camera's frame: ahead of the wearer, to their right, and at head height.
_EYE = torch.tensor([2.3, -2.1, -0.3])
_TARGET = torch.tensor([0.0, 0.0, 0.9])
_SCENE_RADIUS = 1.8
_POINTS_DOWN = 320
_BACKGROUND = 24
_HIDDEN_COLOUR = (150, 110, 130)


def draw_scene(joints: Float[Tensor, "15 3"] | None, maps: Maps, view: Rgb, side: int) -> Rgb:
    """`view` is the image that `maps` span. Surfaces that the body hides in it have one flat colour."""
    forward = normalize(_TARGET - _EYE, dim=0)
    right = normalize(torch.linalg.cross(torch.tensor([0.0, 0.0, 1.0]), forward), dim=0)
    head_from_viewer = torch.stack([right, torch.linalg.cross(forward, right), forward], 1)
    viewer = PinholeCamera.create((side, side), (1.15 * side,) * 2, (side / 2,) * 2)
    picture = np.full((side, side, 3), _BACKGROUND, np.uint8)
    if maps.scene_depth is not None:
        size = round(_POINTS_DOWN * view.shape[1] / len(view)), _POINTS_DOWN
        known = resize_maps(torch.from_numpy(maps.scene_depth > 0).float()[None], size, "bilinear")[0] > 0.999
        depth = resize_maps(torch.from_numpy(maps.scene_depth)[None], size, "bilinear")[0] * known
        points, valid = depth_to_points(depth, maps.camera)
        colours = cv2.resize(view, size)
        if maps.mask is not None:
            colours[cv2.resize(maps.mask.view(np.uint8), size) > 0] = _HIDDEN_COLOUR
        # Only the near scene, so that no wall stands between the viewer and the wearer.
        x, y, z = points.numpy().T
        kept = np.flatnonzero(valid.numpy() & (x * x + y * y < _SCENE_RADIUS**2) & (z > 0.4))
        seen = (torch.from_numpy(points.numpy().take(kept, 0)) - _EYE) @ head_from_viewer
        picture = _splatted(seen, colours.reshape(-1, 3).take(kept, 0), viewer)
    return picture if joints is None else draw_pose(picture, (joints - _EYE) @ head_from_viewer, viewer)


def _splatted(points: Float[Tensor, "points 3"], colours: UInt8[np.ndarray, "points 3"], viewer: PinholeCamera) -> Rgb:
    """Each point as 3×3 pixels, the nearer over the farther."""
    pixels = viewer.project(points).round()
    far_first = np.argsort(-points[:, 2].numpy())
    far_first = far_first[viewer.contains(pixels).numpy()[far_first]]
    u, v = pixels.long().numpy().take(far_first, 0).T
    ranks = np.zeros(viewer.size[::-1], np.float32)
    ranks[v, u] = np.arange(1, len(far_first) + 1)
    palette = np.vstack([np.full(3, _BACKGROUND, np.uint8), colours.take(far_first, 0)])
    return palette.take(cv2.dilate(ranks, np.ones((3, 3), np.uint8)).astype(np.intp), 0)
