"""EgoBody's rules for cleaning 2D joints that several people marked."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from jaxtyping import Float
from pydantic import AfterValidator, Field

from egopose.bodies.skeleton import BODY_JOINTS, other_side
from egopose.errors import EgoposeError
from egopose.io.tables import Row, read_table, write_table

MIN_VOTES = 3
MAX_DEVIATIONS = 1.5
MARKED = (*(n for n in BODY_JOINTS if n not in ("head", "waist", "ribs", "chest") and "clavicle" not in n), "nose")
_PARTNERS = [MARKED.index(other_side(name)) for name in MARKED]


def _marked(name: str) -> str:
    if (plain := "_".join(name.lower().replace("-", " ").split())) not in MARKED:
        raise ValueError(f"expected one of {', '.join(MARKED)}")
    return plain


class Subject(NamedTuple):
    """One person in one image."""

    recording: str
    view: str
    frame: int
    body: int


class Joint(Row):
    recording: str
    view: Annotated[str, AfterValidator(str.lower)]
    frame: int
    body: int = Field(ge=0, le=1)
    joint: Annotated[str, AfterValidator(_marked)]
    u: float
    v: float

    @property
    def subject(self) -> Subject:
        return Subject(self.recording, self.view, self.frame, self.body)


class Mark(Joint):
    worker: str


Joints = dict[Subject, Float[np.ndarray, "17 2"]]
"""NaN where a joint is not marked."""


def clean(marks: Float[np.ndarray, "workers 17 2"]) -> Float[np.ndarray, "17 2"]:
    """The marks' mean. One that stands out is tried with left and right swapped, and else dropped."""
    swapped = np.zeros(marks.shape[:2], bool)
    for worker, joint in np.argwhere(_outliers(marks)):
        trial = marks.copy()
        trial[worker] = marks[worker, _PARTNERS]
        if np.isfinite(trial[worker, joint, 0]) and _misses(trial, worker, joint) < _misses(marks, worker, joint):
            swapped[worker, [joint, _PARTNERS[joint]]] = True
    marks = np.where(swapped[..., None], marks[:, _PARTNERS], marks)
    kept = np.ma.masked_invalid(np.where(_outliers(marks)[..., None], np.nan, marks))
    return np.where(np.isfinite(marks).sum(0) >= MIN_VOTES, kept.mean(0).filled(np.nan), np.nan)


def _outliers(marks: np.ndarray) -> np.ndarray:
    """With d the distance to the marks' mean, where (d − mean d) / σ is over the limit."""
    known = np.ma.masked_invalid(marks)
    distances = np.ma.sqrt(((known - known.mean(0)) ** 2).sum(-1))
    return (distances - distances.mean(0) > MAX_DEVIATIONS * distances.std(0) + 1e-9).filled(False)


def _misses(marks: np.ndarray, worker: int, joint: int) -> float:
    return float(np.linalg.norm(marks[worker, joint] - np.nanmean(np.delete(marks[:, joint], worker, 0), 0)))


def clean_file(source: Path) -> Joints:
    workers: dict[Subject, dict[str, np.ndarray]] = defaultdict(dict)
    for mark in read_table(source, Mark):
        _put(workers[mark.subject].setdefault(mark.worker, np.full((len(MARKED), 2), np.nan)), mark, source)
    return {subject: clean(np.array(list(marks.values()))) for subject, marks in workers.items()}


def read_joints(path: Path) -> Joints:
    joints: Joints = {}
    for row in read_table(path, Joint):
        _put(joints.setdefault(row.subject, np.full((len(MARKED), 2), np.nan)), row, path)
    return joints


def write_joints(path: Path, joints: Joints) -> None:
    rows = (
        [*subject, name, *pixel.round(2).tolist()]
        for subject, pixels in joints.items()
        for name, pixel in zip(MARKED, pixels, strict=True)
        if np.isfinite(pixel).all()
    )
    write_table(path, list(Joint.model_fields), rows)


def _put(pixels: np.ndarray, row: Joint, source: Path) -> None:
    if np.isfinite(pixels[MARKED.index(row.joint), 0]):
        raise EgoposeError(
            f"{source} has the {row.joint} twice for one marker in frame {row.frame} of {row.recording}."
        )
    pixels[MARKED.index(row.joint)] = row.u, row.v
