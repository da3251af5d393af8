"""Scores of single frames, and the statistics drawn from them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch
from jaxtyping import Float

from egopose.errors import EgoposeError, choose
from egopose.evaluation.pose_metrics import POSE_METRICS
from egopose.evaluation.scene_metrics import SCENE_METRICS

DEPTH_METRICS = tuple(
    f"{error}{where}" for where in ("", "_behind_body", "_with_body") for error in ("abs_rel", "rmse", "delta")
)
METRICS = (*POSE_METRICS, *SCENE_METRICS, "iou", *DEPTH_METRICS)
RESAMPLES = 2000


def metric_names(requested: list[str]) -> list[str]:
    """PA-MPJPE and pa_mpjpe are one metric."""
    known = dict(zip(METRICS, METRICS, strict=True))
    return list(dict.fromkeys(choose(known, name.lower().replace("-", "_"), "metric") for name in requested))


def unit_of(metric: str) -> str:
    return "mm" if metric.endswith(("mpjpe", "pve")) or metric.startswith("rmse") else ""


@dataclass
class Scores:
    """Each array has a row for each frame, with NaN where a frame lacks what a metric needs."""

    frames: list[str]
    sequences: list[str]
    values: dict[str, np.ndarray]
    """A pose metric has a column for each joint."""
    references: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    """The same metrics for the mean pose and for the ground truth."""
    visibility: np.ndarray | None = None
    skipped: Counter[str] = field(default_factory=Counter)
    groups: dict[str, list[str]] = field(default_factory=dict)
    """For each further breakdown, the group of each frame."""


def score_poses(
    predicted: Float[np.ndarray, "frames 15 3"], truth: Float[np.ndarray, "frames 15 3"], metrics: list[str]
) -> dict[str, np.ndarray]:
    known = np.isfinite(truth).all((1, 2))
    if broken := int((~np.isfinite(predicted[known]).all((1, 2))).sum()):
        raise EgoposeError(f"{broken:,} predicted poses are not finite; leaving them out would flatter the score.")
    pair = torch.from_numpy(predicted[known]), torch.from_numpy(truth[known])
    errors = {name: np.full(truth.shape[:2], np.nan) for name in metrics}
    for name in metrics if known.any() else ():
        errors[name][known] = POSE_METRICS[name](*pair).numpy()
    return errors


def per_frame(values: np.ndarray) -> np.ndarray:
    return values.mean(1) if values.ndim > 1 else values


def group_means(values: np.ndarray, groups: list[str] | np.ndarray) -> dict[str, float]:
    names, sums, counts = _group_sums(values, groups)
    return dict(zip(names.tolist(), (sums / counts).tolist(), strict=True))


def interval(values: Float[np.ndarray, "frames"], sequences: list[str]) -> tuple[float, float] | None:
    """95% of the mean, resampling whole sequences, since frames of one are far from independent."""
    _, sums, counts = _group_sums(values, sequences)
    if len(sums) < 2:
        return None
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    low, high = np.percentile([sums[draw].sum() / counts[draw].sum() for draw in draws], (2.5, 97.5))
    return float(low), float(high)


def _group_sums(values: np.ndarray, groups: list[str] | np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    known = np.isfinite(values)
    names, members = np.unique(np.asarray(groups)[known], return_inverse=True)
    return names, np.bincount(members, values[known]), np.bincount(members)
