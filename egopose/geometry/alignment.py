"""Procrustes alignment."""

import roma
from jaxtyping import Float
from torch import Tensor


def align_similarity(
    source: Float[Tensor, "*batch points 3"], target: Float[Tensor, "*batch points 3"]
) -> Float[Tensor, "*batch points 3"]:
    """`source` moved by the scale, rotation and shift that best fit `target`. It never reflects."""
    centre = target.mean(-2, keepdim=True)
    source, target = source - source.mean(-2, keepdim=True), target - centre
    rotated = source @ roma.special_procrustes(target.mT @ source).mT
    spread = source.square().sum((-2, -1), keepdim=True).clamp(min=1e-30)
    return rotated * (rotated * target).sum((-2, -1), keepdim=True) / spread + centre
