"""A depth camera's map has holes and shows the wearer. The realtime network expects neither."""

import cv2
import numpy as np
from jaxtyping import Bool

from egopose.io.images import DepthMap

# Of the wearer's mask: how much may be unknown.
MAX_HOLES = 0.05
# The map shows the wearer if a quarter of their mask is nearer than this share of the model's own scene.
WEARER_RATIO = 0.45
# Both in widths of the map.
_MASK_MARGIN = 0.02
_REACH = 0.03


def without_wearer_or_holes(
    given: DepthMap, own: DepthMap, mask: Bool[np.ndarray, "height width"], seen: Bool[np.ndarray, "height width"]
) -> DepthMap | None:
    """None if `given` is sound. Else its gaps take the shape of the model's `own` scene, at the scale around them."""
    known, mask = (given > 0) & seen, mask & seen
    ratios = np.log(given / own, where=known, out=np.zeros_like(own))
    margin = 2 * round(_MASK_MARGIN * len(mask)) + 1
    kept = known & (cv2.dilate(mask.view(np.uint8), np.ones((margin, margin), np.uint8)) == 0)
    if not kept.any() or not mask.any():
        return None
    usual = np.median(ratios[kept])
    has_holes = 1 - known[mask].mean() > MAX_HOLES
    if not has_holes and np.quantile(ratios[known & mask], 0.25) - usual > np.log(WEARER_RATIO):
        return None
    total, weight = (
        cv2.GaussianBlur(values.astype(np.float32), (0, 0), _REACH * len(mask))
        for values in ((ratios - usual) * kept, kept)
    )
    return np.where(kept, given, own * np.exp(usual + total / (weight + 1e-3)) * seen)
