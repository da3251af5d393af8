"""The synthetic data set on disk; docs/synthetic-data.md describes it."""

import math
from pathlib import Path
from typing import Literal

import numpy as np
from jaxtyping import Float, Float32
from pydantic import Field

from egopose.geometry.camera import Camera
from egopose.io.calibration import StoredCamera
from egopose.io.records import Record

Split = Literal["train", "val", "test"]
UpAxis = Literal["y", "z"]
LensVariation = tuple[float, float, float]
"""A zoom about the principal point, then its shift in units of the image's height."""

MANIFEST = "dataset.json"
LABELS = "labels.npz"
ROOM = "room.ply"
SUFFIXES = {"image": ".jpg", "mask": ".png", "depth_with_body": ".png", "scene_depth": ".png"}
DEPTH_STEPS_PER_METRE = 1000
HELD_OUT_SEQUENCES = 2000
"""All later ones are for training."""


class Mount(Record):
    """The middle of the camera's range of places, from the point between the eyes, in metres."""

    forward: float = Field(0.115, ge=0.03, le=0.5)
    down: float = Field(0.0425, ge=-0.3, le=0.3)
    right: float = Field(0.0, ge=-0.3, le=0.3)
    pitch: float = Field(4.0, ge=-90, le=90)
    """Degrees from looking straight down towards looking ahead."""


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
    """The SHA-256 and the split of each motion file, by name."""
    scenes: dict[str, str] = Field(default_factory=dict)
    """Likewise, with each file that a mesh names as "mesh: file"."""
    scene_up: UpAxis | None = None
    mount: Mount = Mount()
    vary_lens: bool = False
    rare_postures: bool = False
    vary_motions: bool = False
    wearer: bool = True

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
    """Of sequences, people and motion subjects alike: a tenth each to test and validation, up to 200."""
    held_out: dict[int, Split] = {1: "test", 2: "val"}
    return held_out.get(index % 10, "train") if index < HELD_OUT_SEQUENCES else "train"


def changed_camera(camera: Camera, change: LensVariation) -> Camera:
    zoom, right, down = change
    return camera.zoomed(zoom, (right * camera.size[1], down * camera.size[1]))


def floor_points(world_from_camera: Float[np.ndarray, "frames 4 4"]) -> Float32[np.ndarray, "frames 3"]:
    """Straight below each camera, in its frame. The world's z is up and its floor is z = 0, so one row holds both."""
    heights = world_from_camera[:, 2].astype(np.float32)
    return -heights[:, :3] * heights[:, 3:]


def sequence_folder(root: Path, sequence: int) -> Path:
    return root / split_of(sequence) / f"{sequence:06d}"


def frame_file(folder: Path, kind: str, frame: int) -> Path:
    return folder / kind / f"{frame:06d}{SUFFIXES[kind]}"
