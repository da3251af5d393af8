"""The 15-joint skeleton of Mo2Cap2, EgoPW and SceneEgo."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

JOINT_NAMES = (
    "neck",
    *(f"{side}_{joint}" for side in ("right", "left") for joint in ("shoulder", "elbow", "wrist")),
    *(f"{side}_{joint}" for side in ("right", "left") for joint in ("hip", "knee", "ankle", "toe")),
)
JOINT_COUNT = len(JOINT_NAMES)
PARENTS = (0, 0, 1, 2, 0, 4, 5, 1, 7, 8, 9, 4, 11, 12, 13)
MIRRORED = (0, 4, 5, 6, 1, 2, 3, 11, 12, 13, 14, 7, 8, 9, 10)
LEGS = (8, 9, 10, 12, 13, 14)

# From joints 1 to 14 to their parents, in metres: the skeleton that BA-MPJPE imposes.
STANDARD_BONE_LENGTHS = (
    *(0.14676, 0.22004, 0.14449, 0.14774, 0.22473, 0.14708),
    *(0.45498, 0.36210, 0.31605, 0.15718, 0.45843, 0.36616, 0.31778, 0.15277),
)


def bone_vectors(joints: Float[Tensor, "*batch 15 3"]) -> Float[Tensor, "*batch 14 3"]:
    return joints[..., 1:, :] - joints[..., PARENTS[1:], :]


def bone_lengths(joints: Float[Tensor, "*batch 15 3"]) -> Float[Tensor, "*batch 14"]:
    return bone_vectors(joints).norm(dim=-1)


def seems_mirrored(joints: Float[Tensor, "*batch 15 3"]) -> Bool[Tensor, "*batch"]:
    """Whether the toes point behind the shins, as after a flipped axis or with left and right swapped."""
    right, left = joints[..., 7:, :].unflatten(-2, (2, 4)).unbind(-3)
    _, knees, ankles, toes = torch.stack([right, left]).unbind(-2)
    ahead = torch.linalg.cross((left - right)[..., 0, :].expand_as(knees), knees - ankles)
    return (ahead * (toes - ankles)).sum((0, -1)) < 0


def with_bone_lengths(
    joints: Float[Tensor, "*batch 15 3"], lengths: Float[Tensor, "14"]
) -> Float[Tensor, "*batch 15 3"]:
    """Rebuild a pose from the neck outwards, keeping each bone's direction."""
    bones = torch.nn.functional.normalize(bone_vectors(joints), dim=-1) * lengths[..., None]
    rebuilt = [joints[..., 0, :]]
    for parent, bone in zip(PARENTS[1:], bones.unbind(-2), strict=True):
        rebuilt.append(rebuilt[parent] + bone)
    return torch.stack(rebuilt, -2)
