"""How joints stand to the scene in a depth map."""

import torch
from jaxtyping import Float
from torch import Tensor

from egopose.geometry.camera import Camera
from egopose.geometry.depth import MAX_DEPTH, depth_along, depth_to_points


def distance_behind(
    joints: Float[Tensor, "batch joints 3"], depth: Float[Tensor, "batch height width"], camera: Camera
) -> Float[Tensor, "batch joints"]:
    """How far each joint lies beyond the surface along its ray; negative in front, or where there is none."""
    surface = depth_along(depth, camera, joints.detach())
    return joints.norm(dim=-1) - surface.where(surface > 0, MAX_DEPTH)


def nearest_surface(
    joints: Float[Tensor, "batch joints 3"], depth: Float[Tensor, "batch height width"], camera: Camera
) -> Float[Tensor, "batch joints 3"]:
    """The scene point closest to each joint; a far-away one if the map is empty."""
    points, valid = depth_to_points(depth, camera)
    points = points.where(valid[..., None], MAX_DEPTH)
    nearest = torch.cdist(joints.detach(), points).argmin(-1)
    return points.take_along_dim(nearest[..., None], 1)
