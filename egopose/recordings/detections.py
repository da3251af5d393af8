"""2D detections in OpenPose's BODY_25, and EgoBody's rules for its interactee subset."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from pydantic import BaseModel, ConfigDict, Field

from egopose.bodies.skeleton import BODY_25
from egopose.io.records import read_json, validate

Keypoints = Float[np.ndarray, "25 3"]
"""Column, row and confidence; the confidence of a joint that was not found is 0."""
Box = tuple[float, float, float]
"""The centre's column and row, and the side of the square."""

MIN_CONFIDENCE = 0.2
MIN_JOINTS = 6
BOX_MARGIN = 1.2


def _group(name: str) -> str:
    side, _, point = name.partition("_")
    if name == "nose" or point in ("eye", "ear"):
        return "head"
    return f"{side}_foot" if point in ("ankle", "big_toe", "small_toe", "heel") else name


_GROUPS = np.array([*map(_group, BODY_25)])


class _Person(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    pose_keypoints_2d: list[float] = Field(min_length=75, max_length=75)


class _Frame(BaseModel):
    people: list[_Person] = Field(max_length=200)


def read_openpose(path: Path) -> list[Keypoints]:
    people = validate(_Frame, read_json(path), f"{path} is not OpenPose's BODY_25").people
    return [np.reshape(person.pose_keypoints_2d, (-1, 3)) for person in people]


def merge(detections: Sequence[Keypoints]) -> Keypoints:
    """Detections of one body as one; the more confident joint wins."""
    stack = np.array(detections)
    return stack[stack[..., 2].argmax(0), np.arange(len(BODY_25))]


def confident(keypoints: Keypoints) -> np.ndarray:
    return keypoints[..., 2] > MIN_CONFIDENCE


def shows_interactee(keypoints: Keypoints) -> bool:
    """The head's five joints count as one, and so do each foot's four."""
    return len(set(_GROUPS[confident(keypoints)])) >= MIN_JOINTS


def box_around(keypoints: Keypoints) -> Box:
    pixels = keypoints[confident(keypoints), :2]
    u, v = (pixels.min(0) + pixels.max(0)) / 2
    return float(u), float(v), float(BOX_MARGIN * np.ptp(pixels, axis=0).max())
