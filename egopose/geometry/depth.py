"""Depth maps: metres along each pixel's ray, with 0 where unknown."""

import numpy as np
from jaxtyping import Bool, Float
from torch import Tensor

from egopose.geometry.camera import Camera
from egopose.geometry.sampling import map_size, sample_pixels

MAX_DEPTH = 10.0
"""Farther surfaces, and the sky, read as this."""


def clean_depth(depth: np.ndarray) -> np.ndarray:
    """Float32, with renderers' huge or infinite "no surface" as the maximum, and NaN as unknown."""
    return np.nan_to_num(depth.astype(np.float32), nan=0, posinf=MAX_DEPTH).clip(0, MAX_DEPTH)


def depth_to_points(
    depth: Float[Tensor, "*batch height width"], camera: Camera
) -> tuple[Float[Tensor, "*batch points 3"], Bool[Tensor, "*batch points"]]:
    """The surface points of a map that spans the camera's image, and which of them are real."""
    camera = camera.resized(map_size(depth))
    rays = camera.pixel_rays().to(depth.device)
    valid = (depth > 0) & (depth < MAX_DEPTH) & camera.sees(rays)
    return (rays * depth[..., None]).flatten(-3, -2), valid.flatten(-2)


def depth_along(
    depth: Float[Tensor, "batch height width"], camera: Camera, points: Float[Tensor, "batch points 3"]
) -> Float[Tensor, "batch points"]:
    """The map's depth in each point's direction; 0 where the map does not cover it."""
    found = sample_pixels(depth[:, None], camera.project(points), camera.size, "nearest")[:, 0]
    return found * camera.sees(points)
