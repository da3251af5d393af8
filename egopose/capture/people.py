"""From each view's detections, masks and depth to numbered people."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import linear_sum_assignment

from egopose.capture.fusion import Points
from egopose.recordings.detections import Keypoints, confident
from egopose.recordings.kinect import Kinect

MAX_DEPTH_OFFSET = 0.75
"""Metres by which a joint's depth may differ from the median of that person's joints."""
MAX_STEP = 0.6
_DEPTH_MAP_HEIGHT = 135
_BODY_THICKNESS = 0.25


def body_points(kinect: Kinect, points: Points, mask: np.ndarray) -> Points:
    """Those that fall on `mask`, which spans the colour image. Its rim, where depth smears, is left out."""
    pixels, inside = kinect.colour_pixels(points, mask.shape[::-1])
    core = cv2.erode((mask > 0).view(np.uint8), np.ones((2 * (len(mask) // 360) + 3,) * 2, np.uint8))
    masked = points[inside][core[pixels[inside, 1], pixels[inside, 0]] > 0]
    # The depth camera sits aside, and so sees a strip of the background that the colour camera does not.
    nearest = cv2.erode(np.nan_to_num(depth_in_colour(kinect, masked), nan=np.inf), np.ones((5, 5), np.uint8))
    u, v = kinect.colour_pixels(masked, nearest.shape[::-1])[0].clip(0, np.subtract(nearest.shape[::-1], 1)).T
    return masked[np.linalg.norm(masked, axis=1) < nearest[v, u] + _BODY_THICKNESS]


def depth_in_colour(kinect: Kinect, points: Points) -> Float[np.ndarray, "rows columns"]:
    """A coarse map of the nearest distance along the colour camera's rays; NaN where there is none."""
    width, height = kinect.colour.size
    depth = np.full((_DEPTH_MAP_HEIGHT, round(width * _DEPTH_MAP_HEIGHT / height)), np.inf)
    pixels, inside = kinect.colour_pixels(points, depth.shape[::-1])
    np.minimum.at(depth, (pixels[inside, 1], pixels[inside, 0]), np.linalg.norm(points[inside], axis=1))
    return np.where(np.isinf(depth), np.nan, depth)


def joint_depths(keypoints: Keypoints, depth: np.ndarray, size: tuple[int, int]) -> Float[np.ndarray, "25"]:
    u, v = (
        ((keypoints[:, :2] + 0.5) / size * depth.shape[::-1]).clip(0, np.subtract(depth.shape[::-1], 1)).astype(int).T
    )
    return np.where(confident(keypoints), depth[v, u], np.nan)


def reject_by_depth(keypoints: Keypoints, depths: Float[np.ndarray, "25"]) -> Keypoints:
    """Without the joints that lie on something far before or behind the person."""
    if np.isnan(depths).all():
        return keypoints
    return keypoints * ~(np.abs(depths - np.nanmedian(depths)) > MAX_DEPTH_OFFSET)[:, None]


class Numbering:
    """Keeps each subject's number from frame to frame, by where they were last. Places may be 2D or 3D."""

    def __init__(self, subjects: int, max_step: float = MAX_STEP) -> None:
        self.subjects, self.max_step = subjects, max_step
        self.places: np.ndarray | None = None
        self._unseen = np.zeros(subjects)

    def __call__(
        self, views: Sequence[Float[np.ndarray, "detections dimensions"]]
    ) -> list[Int[np.ndarray, "detections"]]:
        """A number for each detection of one frame, or −1. At first, subjects count from the left."""
        if self.places is None:
            whole = next(
                (view for view in views if len(view) == self.subjects and _apart(view, self.max_step / 2)), None
            )
            if whole is None:
                return [np.full(len(view), -1) for view in views]
            self.places = whole[whole[:, 0].argsort()].astype(float)
        self._unseen += 1
        numbers = [self._assign(view, self.places) for view in views]
        for subject in range(self.subjects):
            found = np.concatenate([view[number == subject] for view, number in zip(views, numbers, strict=True)])
            if len(found):
                self.places[subject], self._unseen[subject] = np.median(found, 0), 0
        return numbers

    def _assign(self, view: np.ndarray, places: np.ndarray) -> np.ndarray:
        distances, numbers = np.linalg.norm(view[:, None] - places, axis=-1), np.full(len(view), -1)
        rows, subjects = linear_sum_assignment(distances)
        near = distances[rows, subjects] < self.max_step * self._unseen[subjects] ** 0.5
        numbers[rows[near]] = subjects[near]
        # A detector may split one body in two.
        return np.where((numbers < 0) & (distances.min(1) < self.max_step / 2), distances.argmin(1), numbers)


def _apart(places: np.ndarray, distance: float) -> bool:
    return bool((np.linalg.norm(places[:, None] - places, axis=-1) < distance).sum() == len(places))
