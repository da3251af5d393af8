"""The HoloLens's two text files: the colour camera's poses, and the gaze."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from egopose.errors import EgoposeError
from egopose.geometry.camera import PinholeCamera
from egopose.geometry.rigid import Rigid, is_rigid
from egopose.io.files import MEBIBYTE, read_text, write_bytes

TICKS_PER_SECOND = 10**7
# Its camera looks along −z with y up.
_FLIP = np.diag([1.0, -1, -1, 1])
_GAZE_COLUMNS, _GAZE_FLAG = 861, 851
_LONGEST_GAZE_GAP = 0.25 * TICKS_PER_SECOND


@dataclass(frozen=True)
class HeadsetView:
    camera: PinholeCamera
    world_from_camera: Rigid
    """In the HoloLens's own world, and with our camera axes."""


def read_views(path: Path) -> dict[int, HeadsetView]:
    """By timestamp. A row whose pose is lost, as when tracking fails, is left out."""
    rows = _rows(path)
    number, first = next(rows, (1, []))
    u, v, width, height = _numbers(path, number, first, 4)
    if not (1 <= width <= 16384 and 1 <= height <= 16384):
        raise EgoposeError(f"{path}, row {number}: expected the centre, the width and the height.")
    views = {}
    for number, cells in rows:
        _, fx, fy, *values = _numbers(path, number, cells, 19)
        pose = np.reshape(values, (4, 4))
        if 0 < fx < np.inf and 0 < fy < np.inf and np.isfinite(pose).all() and is_rigid(pose):
            camera = PinholeCamera.create((int(width), int(height)), (fx, fy), (u, v))
            views[_timestamp(path, number, cells[0])] = HeadsetView(camera, pose @ _FLIP)
    return views


def write_views(path: Path, views: Mapping[int, HeadsetView]) -> None:
    first = next(iter(views.values())).camera
    rows = [
        [stamp, *view.camera.pixel_from_sensor.diagonal().tolist(), *(view.world_from_camera @ _FLIP).ravel().tolist()]
        for stamp, view in views.items()
    ]
    _write_rows(path, [[*first.centre.tolist(), *first.size], *rows])


@dataclass(frozen=True)
class Gaze:
    timestamps: Int[np.ndarray, "samples"]
    origins: Float[np.ndarray, "samples 3"]
    targets: Float[np.ndarray, "samples 3"]
    """In the HoloLens's world, and NaN where the eyes were not tracked."""

    @staticmethod
    def read(path: Path) -> Gaze:
        stamps, rows = [], []
        for number, cells in _rows(path):
            _numbers(path, number, cells, _GAZE_COLUMNS, np.s_[:0])
            stamps.append(_timestamp(path, number, cells[0]))
            rows.append(_numbers(path, number, cells, _GAZE_COLUMNS, np.s_[_GAZE_FLAG:]))
        order = np.argsort(stamps)
        values = np.reshape(rows, (-1, _GAZE_COLUMNS - _GAZE_FLAG))[order]
        tracked, origins, directions, distance = values[:, :1] == 1, values[:, 1:4], values[:, 5:8], values[:, 9:]
        with np.errstate(all="ignore"):
            reach = np.where(distance > 0, distance, 1) / np.linalg.norm(directions, axis=1, keepdims=True)
            return Gaze(
                np.array(stamps, np.int64)[order], origins, np.where(tracked, origins + directions * reach, np.nan)
            )

    def write(self, path: Path) -> None:
        """With no head or hands."""
        rows = []
        for stamp, origin, target in zip(self.timestamps.tolist(), self.origins, self.targets, strict=True):
            distance = float(np.linalg.norm(target - origin))
            gaze = [1, *origin.tolist(), 1, *((target - origin) / distance).tolist(), 0, distance]
            rows.append([stamp, *[0] * (_GAZE_FLAG - 1), *(gaze if distance > 0 else [0] * len(gaze))])
        _write_rows(path, rows)

    def target_at(self, timestamp: int) -> np.ndarray | None:
        gaps = np.abs(self.timestamps - timestamp)
        if not len(gaps) or gaps.min() > _LONGEST_GAZE_GAP:
            return None
        target = self.targets[gaps.argmin()]
        return target if np.isfinite(target).all() else None


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Those that start with a number."""
    for number, line in enumerate(read_text(path, 1024 * MEBIBYTE).splitlines(), 1):
        if re.match(r"[\s\"]*[-+.\d]", line):
            yield number, re.findall(r"[^\s,;|\"]+", line)


def _numbers(path: Path, row: int, cells: list[str], count: int, wanted: slice = np.s_[:]) -> list[float]:
    if len(cells) != count:
        raise EgoposeError(
            f"{path}, row {row}: expected {count} numbers with decimal points, and found {len(cells)} cells."
        )
    try:
        return [float(cell) for cell in cells[wanted]]
    except ValueError as error:
        raise EgoposeError(f"{path}, row {row}: {str(error)[:70]}; every cell must be a number.") from None


def _timestamp(path: Path, row: int, cell: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", cell):
        raise EgoposeError(
            f"{path}, row {row}: {cell[:30]} is not a whole timestamp; a spreadsheet may have rounded it."
        )
    return int(cell)


def _write_rows(path: Path, rows: list[list[float]]) -> None:
    write_bytes(path, "".join(",".join(map(str, row)) + "\n" for row in rows).encode())
