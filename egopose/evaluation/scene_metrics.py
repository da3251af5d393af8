"""How poses stand to the true scene, and which joints the camera can see."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from egopose.geometry.camera import Camera
from egopose.geometry.contact import distance_behind, nearest_surface

PENETRATION = 0.05
"""A pose penetrates if a joint lies this far beyond the scene's surface, along its ray."""
CONTACT = 0.05
"""A pose is in contact if a joint lies this close to a point of the scene."""
FLESH = 0.15
"""A joint is hidden if a surface lies this far in front of it."""

Joints = Float[Tensor, "batch 15 3"]
Depth = Float[Tensor, "batch height width"]


def non_penetration(joints: Joints, scene_depth: Depth, camera: Camera) -> Bool[Tensor, "batch"]:
    return (distance_behind(joints, scene_depth, camera) <= PENETRATION).all(-1)


def contact(joints: Joints, scene_depth: Depth, camera: Camera) -> Bool[Tensor, "batch"]:
    return ((joints - nearest_surface(joints, scene_depth, camera)).norm(dim=-1) <= CONTACT).any(-1)


SCENE_METRICS = {"non_penetration": non_penetration, "contact": contact}


def visibility(joints: Float[Tensor, "15 3"], depth_with_body: Tensor | None, camera: Camera) -> list[str]:
    """Without depth labels, a joint in view cannot be told visible or hidden."""
    in_view = camera.locate(joints)[1]
    if depth_with_body is None:
        return ["in_view" if seen else "out_of_view" for seen in in_view]
    hidden = distance_behind(joints[None], depth_with_body[None], camera)[0] > FLESH
    kinds = torch.where(in_view, hidden.long(), 2)
    return [("visible", "hidden", "out_of_view")[kind] for kind in kinds]
