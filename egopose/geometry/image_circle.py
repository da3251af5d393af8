"""The bright disc that a fisheye lens throws on its sensor."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import UInt8

_WORKING_SIDE = 256
_DIRECTIONS = 180
_TRIALS = 300
# In units of the short side.
_TOLERANCE = 0.008
_RADII = (0.25, 0.95)
# Grey levels above the corners' own, at which the picture begins.
_STEP = 6
# Flare, a log profile or a raised gamma lift the black beyond the circle.
_BRIGHTEST_BLACK = 110


@dataclass(frozen=True)
class ImageCircle:
    centre: tuple[float, float]
    radius: float


def find_image_circle(image: UInt8[np.ndarray, "height width 3"]) -> ImageCircle | None:
    """None unless two corners are dark and most of a clean rim shows, on opposite sides."""
    scale = min(image.shape[:2]) / _WORKING_SIDE
    size = round(image.shape[1] / scale), round(image.shape[0] / scale)
    light = cv2.GaussianBlur(cv2.resize(image, size, interpolation=cv2.INTER_AREA).max(2).astype(np.float32), (5, 5), 0)
    corners = [light[rows, columns] for rows in (np.s_[:8], np.s_[-8:]) for columns in (np.s_[:8], np.s_[-8:])]
    dark = [corner for corner in corners if corner.max() <= min(_BRIGHTEST_BLACK, np.min(corners) + 2 * _STEP)]
    if len(dark) < 2:  # the others may hold a date or a logo
        return None
    rim = _outermost(light > np.max(dark) + _STEP)
    if len(rim) < _DIRECTIONS / 3:
        return None
    # Dark things at the rim pull points inwards, never outwards, so points outside count against a circle.
    tolerance = _TOLERANCE * _WORKING_SIDE
    trials = _fit(rim[np.random.default_rng(0).integers(len(rim), size=(_TRIALS, 3))])
    beyond = np.linalg.norm(rim - trials[:, None, :2], axis=-1) - trials[:, 2:]
    on_rim = np.abs(beyond) < tolerance
    on_rim = on_rim[(on_rim.sum(1) - 3 * (beyond > 2 * tolerance).sum(1)).argmax()]
    if on_rim.sum() < max(_DIRECTIONS / 3, 0.65 * len(rim)):
        return None
    u, v, radius = _fit(rim[on_rim])
    lopsided = np.linalg.norm(((rim[on_rim] - (u, v)) / radius).mean(0)) > 0.4
    if lopsided or not _RADII[0] < radius / _WORKING_SIDE < _RADII[1]:
        return None
    return ImageCircle((float((u + 0.5) * scale - 0.5), float((v + 0.5) * scale - 0.5)), float(radius * scale))


def _outermost(lit: np.ndarray) -> np.ndarray:
    """The farthest lit pixel in each direction from the middle, unless the picture runs off the sensor there."""
    size = np.array(lit.shape[::-1])
    angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False)
    steps = np.arange(0, np.hypot(*size) / 2, 0.5)[::-1]
    points = (size - 1) / 2 + np.stack([np.cos(angles), np.sin(angles)], 1)[:, None] * steps[:, None]
    cells = points.round().astype(int)
    hits = ((cells >= 0) & (cells < size)).all(-1) & lit[*cells.clip(0, size - 1).T[::-1]].T
    farthest = points[np.arange(_DIRECTIONS), hits.argmax(1)]
    return farthest[hits.any(1) & ((farthest > 2) & (farthest < size - 3)).all(1)]


def _fit(points: np.ndarray) -> np.ndarray:
    """Least-squares circles (u, v, radius) through (..., points, 2)."""
    design = np.concatenate([2 * points, np.ones_like(points[..., :1])], -1)
    solution = (np.linalg.pinv(design) @ np.square(points).sum(-1, keepdims=True))[..., 0]
    centre = solution[..., :2]
    return np.concatenate([centre, np.sqrt(np.abs(solution[..., 2:] + np.square(centre).sum(-1, keepdims=True)))], -1)
