"""Errors of each joint, in millimetres, from poses in metres."""

from collections.abc import Callable

from jaxtyping import Float
from torch import Tensor

from egopose.geometry.alignment import align_similarity
from egopose.geometry.skeleton import STANDARD_BONE_LENGTHS, with_bone_lengths

Poses = Float[Tensor, "*batch 15 3"]
Errors = Float[Tensor, "*batch 15"]


def mpjpe(predicted: Poses, truth: Poses) -> Errors:
    """With no alignment at all."""
    return (predicted.double() - truth.double()).norm(dim=-1) * 1000


def pa_mpjpe(predicted: Poses, truth: Poses) -> Errors:
    """After the best scale, rotation and shift for each frame."""
    return mpjpe(align_similarity(predicted.double(), truth.double()), truth)


def ba_mpjpe(predicted: Poses, truth: Poses) -> Errors:
    """PA-MPJPE after both poses are given the standard skeleton's bone lengths."""
    lengths = truth.double().new_tensor(STANDARD_BONE_LENGTHS)
    return pa_mpjpe(with_bone_lengths(predicted.double(), lengths), with_bone_lengths(truth.double(), lengths))


POSE_METRICS: dict[str, Callable[[Poses, Poses], Errors]] = {"mpjpe": mpjpe, "pa_mpjpe": pa_mpjpe, "ba_mpjpe": ba_mpjpe}
