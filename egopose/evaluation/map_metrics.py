"""Metrics of masks and depth maps, for each frame; NaN for a frame with nothing to measure."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from egopose.geometry.depth import MAX_DEPTH

DELTA = 1.25


def depth_errors(
    predicted: Float[Tensor, "batch height width"], truth: Float[Tensor, "batch height width"]
) -> dict[str, Float[Tensor, "batch"]]:
    """Abs-Rel, RMSE in millimetres and the share within a factor of 1.25, where the truth is a real surface."""
    truth = truth.where((truth > 0) & (truth < MAX_DEPTH), torch.nan)
    error = predicted.float() - truth
    close = (predicted < DELTA * truth) & (truth < DELTA * predicted)
    return {
        "abs_rel": (error.abs() / truth).nanmean((1, 2)),
        "rmse": error.square().nanmean((1, 2)).sqrt() * 1000,
        "delta": close.sum((1, 2)) / truth.isfinite().sum((1, 2)),
    }


def mask_iou(
    predicted: Bool[Tensor, "batch height width"], truth: Bool[Tensor, "batch height width"]
) -> Float[Tensor, "batch"]:
    return (predicted & truth).sum((1, 2)) / (predicted | truth).sum((1, 2))
