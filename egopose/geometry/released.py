"""How the released SceneEgo weights meet geometry. They were trained this way, so they must run this way.

Their code pastes maps of the central square into a full 1280×1024 frame.
"""

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn import functional

from egopose.geometry.camera import Camera
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.sampling import resize_maps

SIDE = 1024
MARGIN = 128


def lift_features(
    features: Float[Tensor, "batch channels cells cells"], camera: Camera, points: Float[Tensor, "batch points 3"]
) -> Float[Tensor, "batch channels points"]:
    """A bilinear read of the features' nearest-neighbour enlargement, without making that enlargement."""
    frame = points.new_tensor([SIDE + 2 * MARGIN, SIDE])
    margin = points.new_tensor([MARGIN, 0])
    # Normalised by the frame's size but sampled corner-aligned, which shrinks positions by (n − 1)/n.
    pixels = (camera.resized((SIDE, SIDE)).project(points) + margin) * (frame - 1) / frame - margin
    # The enlargement is flat within a cell, and ramps to the next cell over its last pixel.
    cell_side = SIDE / features.shape[-1]
    cells = (pixels / cell_side).floor()
    position = cells + (pixels - cells * cell_side - (cell_side - 1)).clamp(min=0)
    grid = (position + 0.5) / features.shape[-1] * 2 - 1
    return functional.grid_sample(features.float(), grid[:, None], align_corners=False)[:, :, 0]


def squeezed_depth_to_points(
    depth: Float[Tensor, "batch rows columns"], camera: Camera
) -> tuple[Float[Tensor, "batch points 3"], Bool[Tensor, "batch points"]]:
    """The whole frame is shrunk into the square, so the scene is 0.8 times as wide. Zero depth counts."""
    padded = functional.pad(resize_maps(depth, (SIDE, SIDE)).clamp(max=MAX_DEPTH), (MARGIN, MARGIN))
    squeezed = resize_maps(padded, (SIDE, SIDE), "nearest")
    points = (camera.resized((SIDE, SIDE)).pixel_rays() * squeezed[..., None]).flatten(1, 2)
    return points, torch.ones_like(points[..., 0], dtype=torch.bool)
