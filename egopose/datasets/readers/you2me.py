"""You2Me (Ng et al., CVPR 2020), as EgoBody tests on it: the other person's joints, in the world's frame."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat

from egopose.bodies.skeleton import BODY_JOINTS, indices
from egopose.datasets import layouts
from egopose.datasets.interactee import InteracteeReader
from egopose.datasets.reader import FrameRef
from egopose.datasets.sample import BodyLabels
from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera, PinholeCamera
from egopose.io.files import MEBIBYTE, read_text
from egopose.io.records import Record, read_json, validate
from egopose.recordings.detections import box_around, read_openpose, shows_interactee
from egopose.synthesis.layout import Split

JOINTS = (
    "neck",
    *(f"{side}_{joint}" for side in ("right", "left") for joint in ("shoulder", "elbow", "wrist")),
    *(f"{side}_{joint}" for side in ("right", "left") for joint in ("hip", "knee", "ankle")),
)
_KINECT_JOINTS = [20, 8, 9, 10, 4, 5, 6, 16, 17, 18, 12, 13, 14]
_CMU_JOINTS = [0, 9, 10, 11, 3, 4, 5, 12, 13, 14, 6, 7, 8]
_CMU_INTERACTEE = {
    **dict.fromkeys(("1-catch1", "4-convo1", "5-convo2", "7-convo4", "13-sports1"), 0),
    **dict.fromkeys(("2-catch2", "6-convo3", "10-hand1", "14-sports2"), 1),
}


class Options(Record):
    kinect_file: str = "gt-interactee/pose2_{number}.txt"
    kinect_scale: PositiveFloat = 1.0
    cmu_scale: PositiveFloat = 0.01
    interactee: dict[str, Literal[0, 1]] = Field(default_factory=dict)
    """For CMU sequences, which entry of `bodies` they are. Sequences for which it is unknown are skipped."""
    field_of_view: float = Field(90, gt=10, lt=170)
    """Degrees across the image. The download has no calibration."""


class _Body(BaseModel):
    joints19: list[float] = Field(min_length=76, max_length=76)


class _Scene(BaseModel):
    bodies: list[_Body]


class You2MeReader(InteracteeReader[Options]):
    options_type = Options
    splits = ("test",)
    joints_in_camera_frame = False

    def open(self) -> None:
        found = layouts.find_folders(self.root, lambda f: (f / "synchronized/frames").is_dir(), "synchronized/frames")
        self.folders = layouts.by_name(found)
        self.camera = self._camera((227, 227))
        if unknown := set(self.options.interactee) - set(self.folders):
            raise layouts.mismatch(self.root, "interactee", f"a sequence {min(unknown)!r}", ", ".join(self.folders))

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        for name, folder in self.folders.items():
            images = layouts.numbered_images(folder / "synchronized/frames")
            if not (folder / "synchronized/gt-skeletons").is_dir():
                pattern = self.options.kinect_file
                names = {number: pattern.replace("{number}", str(number)) for number in images}
                layouts.label_files(folder / "synchronized", names, pattern, "kinect_file")
            for number, image in images.items():
                joints = self._joints(folder / "synchronized", name, number)
                file = folder / "features/openpose/output_json" / f"{image.stem}_keypoints.json"
                people = [p for p in (read_openpose(file) if file.is_file() else ()) if shows_interactee(p)]
                if isinstance(joints, str) or not people:
                    unseen = "the interactee out of view" if file.is_file() else "no OpenPose file"
                    skipped[joints if isinstance(joints, str) else unseen] += 1
                    continue
                body = np.full((len(BODY_JOINTS), 3), np.nan, np.float32)
                body[indices(*JOINTS)] = joints
                box = box_around(max(people, key=lambda person: person[:, 2].sum()))
                yield FrameRef(name, number, image, box=box, body=BodyLabels(body))

    def camera_of(self, frame: FrameRef, size: tuple[int, int]) -> Camera:
        return self._camera(size)

    def _camera(self, size: tuple[int, int]) -> Camera:
        focal = size[0] / 2 / math.tan(math.radians(self.options.field_of_view / 2))
        return PinholeCamera.create(size, (focal, focal), ((size[0] - 1) / 2, (size[1] - 1) / 2))

    def _joints(self, folder: Path, name: str, number: int) -> np.ndarray | str:
        """In metres, or else why the frame is skipped."""
        if (folder / "gt-skeletons").is_dir():
            entry = (_CMU_INTERACTEE | self.options.interactee).get(name)
            if entry is None:
                return "no known interactee"
            file, option = folder / "gt-skeletons" / f"body3DScene_{number}.json", "cmu_scale"
            bodies = validate(_Scene, read_json(file), file).bodies if file.is_file() else []
            if len(bodies) != 2:
                return "no pose"
            joints = np.reshape(bodies[entry].joints19, (19, 4))[_CMU_JOINTS]
            joints = np.where(joints[:, 3:] > 0, joints[:, :3], np.nan)
        else:
            file, option = folder / self.options.kinect_file.replace("{number}", str(number)), "kinect_scale"
            if not file.is_file():
                return "no pose"
            joints = _kinect_joints(file)[_KINECT_JOINTS]
        if not np.isfinite(joints).all() or not joints.any():
            return "no pose"
        joints = joints * getattr(self.options, option)
        if not 0.1 < (span := np.ptp(joints, axis=0).max()) < 10:
            raise layouts.mismatch(file, option, "a body of under 2 m", f"{span:.4g} m")
        return joints


def _kinect_joints(file: Path) -> np.ndarray:
    cells = re.findall(r"[^\s,;]+", read_text(file, MEBIBYTE))
    try:
        return np.array(cells or [0] * 75, float).reshape(25, 3)
    except ValueError:
        raise EgoposeError(f"{file}: expected 25×3 numbers, and found {len(cells)} values.") from None
