"""The synthetic data set on disk; docs/synthetic-data.md describes it."""

import math
from pathlib import Path
from typing import Literal

from pydantic import Field

from egopose.io.calibration import StoredCamera
from egopose.io.records import Record

Split = Literal["train", "val", "test"]

MANIFEST = "dataset.json"
LABELS = "labels.npz"
ROOM = "room.ply"
SUFFIXES = {"image": ".jpg", "mask": ".png", "depth_with_body": ".png", "scene_depth": ".png"}
DEPTH_STEPS_PER_METRE = 1000


class Manifest(Record):
    """All that decides what is rendered."""

    format_version: int = 1
    frames: int = Field(gt=0)
    seed: int = Field(ge=0)
    sequence_frames: int = Field(gt=0, le=1000)
    fps: float = Field(gt=0)
    height: int = Field(ge=32, le=4096)
    camera: StoredCamera
    motions: dict[str, str]
    """The SHA-256 of each BVH file, by name."""

    @property
    def sequences(self) -> int:
        return math.ceil(self.frames / self.sequence_frames)

    @property
    def image_size(self) -> tuple[int, int]:
        width, height = self.camera.size
        return round(width * self.height / height), self.height

    def length_of(self, sequence: int) -> int:
        return min(self.sequence_frames, self.frames - sequence * self.sequence_frames)


def split_of(index: int) -> Split:
    """Of sequences, people and motion subjects alike: a tenth each to test and validation."""
    held_out: dict[int, Split] = {1: "test", 2: "val"}
    return held_out.get(index % 10, "train")


def sequence_folder(root: Path, sequence: int) -> Path:
    return root / split_of(sequence) / f"{sequence:06d}"


def frame_file(folder: Path, kind: str, frame: int) -> Path:
    return folder / kind / f"{frame:06d}{SUFFIXES[kind]}"
