"""Test-time optimisation of a pose against the scene: the supplement's EgoPW+Optimizer, as we read it."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from egopose.geometry.camera import Camera
from egopose.geometry.contact import distance_behind, nearest_surface
from egopose.geometry.skeleton import bone_lengths

CONTACT_RANGE = 0.1
FLESH = 0.04
# A joint farther behind a surface than this is taken to be under furniture, not inside it.
DEEPEST_PENETRATION = 0.3
WEIGHTS = {"start": 1.0, "ray": 10.0, "bones": 5.0, "contact": 2.0, "penetration": 10.0}
STEP_SIZE = 0.015


def refine_against_scene(
    joints: Float[Tensor, "batch 15 3"], depth: Float[Tensor, "batch height width"], camera: Camera, steps: int
) -> Float[Tensor, "batch 15 3"]:
    """Pull joints onto surfaces they nearly touch and out of those they enter, keeping rays and bones."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast(joints.device.type, enabled=False):
        start = joints.detach().clone()
        rays, lengths = functional.normalize(start, dim=-1), bone_lengths(start)
        surface = nearest_surface(start, depth, camera).clone()
        behind = distance_behind(start, depth, camera).clone()
        touching = ((start - surface).norm(dim=-1) < CONTACT_RANGE) & (behind < 0)
        joints = start.clone().requires_grad_()
        for _ in range(steps):
            moved = joints - start
            along = (moved * rays).sum(-1)
            residuals = {
                "start": moved,
                "ray": moved - along[..., None] * rays,
                "bones": bone_lengths(joints) - lengths,
                "contact": ((joints - surface).norm(dim=-1) - FLESH) * touching,
                "penetration": (behind + along + FLESH).relu() * (behind < DEEPEST_PENETRATION),
            }
            energy = torch.stack([WEIGHTS[name] * value.square().sum() for name, value in residuals.items()]).sum()
            joints = (joints - STEP_SIZE * torch.autograd.grad(energy, joints)[0]).detach().requires_grad_()
        return joints.detach()
