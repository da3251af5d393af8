"""A reconstruction's scale, from things of known length that are picked in two or more frames."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import torch
from pydantic import PositiveFloat

from egopose.capture.poses import triangulate
from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera
from egopose.geometry.rigid import Rigid
from egopose.io.footage import file_name
from egopose.io.tables import Row, read_table
from egopose.terminal import say

MAX_DISAGREEMENT = 0.2
_SCENE_DISTANCES = (0.2, 25.0)
_RAY_TOLERANCE = 0.01  # of the scene's median depth


class KnownLength(Row):
    """The two ends of a thing in one frame."""

    name: str
    frame: str
    u1: float
    v1: float
    u2: float
    v2: float
    metres: PositiveFloat


def frame_stem(name: str | int) -> str:
    """A bare number is a video's frame."""
    return Path(file_name(int(name) if str(name).isdecimal() else name)).stem


class KnownLengths:
    def __init__(self, file: Path, frames: Collection[str]) -> None:
        self.file = file
        self.things: dict[str, list[KnownLength]] = defaultdict(list)
        for row in read_table(file, KnownLength):
            if frame_stem(row.frame) not in frames:
                raise EgoposeError(f"{file} names {row.frame}, which is not among the frames that are used.")
            self.things[row.name].append(row)
        if not self.things or any(
            len(rows) < 2 or len({row.metres for row in rows}) > 1 for rows in self.things.values()
        ):
            raise EgoposeError(f"{file} must give each thing in two or more frames, with one name and one length.")

    def scales(self, poses: Mapping[str, Rigid], cameras: Mapping[str, Camera]) -> np.ndarray:
        """Metres for the reconstruction's unit, the scene's median depth, by each thing that can be measured."""
        scales = []
        for name, rows in self.things.items():
            origins, rays = [], []
            for row in (row for row in rows if frame_stem(row.frame) in poses):
                pose, camera = poses[frame_stem(row.frame)], cameras[frame_stem(row.frame)]
                origins.append(pose[:3, 3])
                rays.append(camera.rays(torch.tensor([[row.u1, row.v1], [row.u2, row.v2]])).numpy() @ pose[:3, :3].T)
            ends = (
                triangulate(np.array(origins), np.stack(rays, 1), np.ones((2, len(rays))), _RAY_TOLERANCE)
                if rays
                else np.zeros((2, 3))
            )
            if (span := np.linalg.norm(ends[0] - ends[1])) > 0:
                scales.append(rows[0].metres / span)
            else:
                say(f"{name} is left out: two of its frames must have a pose, and rays that cross at its ends.")
        if not scales:
            raise EgoposeError(f"No length in {self.file} can be measured; pick the same ends in frames a step apart.")
        if (spread := np.ptp(scales) / np.mean(scales)) > MAX_DISAGREEMENT:
            raise EgoposeError(f"The lengths in {self.file} disagree on the scale by {spread:.0%}; check them.")
        if not _SCENE_DISTANCES[0] < (distance := np.mean(scales)) < _SCENE_DISTANCES[1]:
            raise EgoposeError(f"{self.file} puts the scene {distance:.3g} m from the camera; give lengths in metres.")
        return np.array(scales)
