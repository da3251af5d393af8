"""A depth camera's map has holes and shows the wearer. The realtime network expects neither."""

from enum import Enum, auto

import cv2
import numpy as np
from jaxtyping import Bool

from egopose.io.images import DepthMap

# Of the wearer's mask: how much may be unknown.
MAX_HOLES = 0.05
# The map shows the wearer if a quarter of their mask is nearer than this share of the model's own scene.
WEARER_RATIO = 0.45
# Of the scene. A map that covers less shows only what is nearest, which gives a worse scale than the model's own.
MIN_COVERAGE = 0.3
# Both in widths of the map.
_MASK_MARGIN = 0.02
_REACH = 0.03


class Verdict(Enum):
    SOUND = auto()
    TOO_SPARSE = auto()


def without_wearer_or_holes(
    given: DepthMap, own: DepthMap, mask: Bool[np.ndarray, "height width"], seen: Bool[np.ndarray, "height width"]
) -> DepthMap | Verdict:
    """Gaps take the shape of the model's `own` scene, at the scale around them. Or why nothing is mended."""
    known, mask = (given > 0) & seen, mask & seen
    ratios = np.log(given / own, where=known, out=np.zeros_like(own))
    scene = seen & ~_grown(mask, _MASK_MARGIN)
    kept = known & scene
    if not scene.any() or not mask.any():
        return Verdict.SOUND
    if _grown(kept, _REACH)[scene].mean() < MIN_COVERAGE:
        return Verdict.TOO_SPARSE
    usual = np.median(ratios[kept])
    has_holes = 1 - known[mask].mean() > MAX_HOLES
    if not has_holes and np.quantile(ratios[known & mask], 0.25) - usual > np.log(WEARER_RATIO):
        return Verdict.SOUND
    total, weight = (
        cv2.GaussianBlur(values.astype(np.float32), (0, 0), _REACH * len(mask))
        for values in ((ratios - usual) * kept, kept)
    )
    return np.where(kept, given, own * np.exp(usual + total / (weight + 1e-3)) * seen)


def _grown(region: np.ndarray, share_of_width: float) -> np.ndarray:
    side = 2 * round(share_of_width * len(region)) + 1
    return cv2.dilate(region.view(np.uint8), np.ones((side, side), np.uint8)) > 0
