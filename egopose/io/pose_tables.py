"""Poses as CSV and JSON Lines, with the joints by name."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from egopose.geometry.skeleton import JOINT_NAMES
from egopose.io.files import atomic
from egopose.io.poses import FORMAT_VERSION, Poses
from egopose.io.tables import write_table

FIELDS = ("x", "y", "z", "u", "v", "confidence")


def write_csv(path: Path, poses: Poses) -> None:
    headings = ["frame", "time", "shows_wearer", *(f"{joint}_{field}" for joint in JOINT_NAMES for field in FIELDS)]
    rows = ([name, time, int(shown), *values.ravel().tolist()] for name, time, shown, values in _rows(poses))
    write_table(path, headings, rows)


def write_json_lines(path: Path, poses: Poses) -> None:
    with atomic(path) as partial, partial.open("w") as file:
        for name, time, shows_wearer, values in _rows(poses):
            joints = {
                j: dict(zip(FIELDS, row, strict=True)) for j, row in zip(JOINT_NAMES, values.tolist(), strict=True)
            }
            line = {"format_version": FORMAT_VERSION, "frame": name, "time": time, "shows_wearer": shows_wearer}
            print(json.dumps(line | {"joints": joints}), file=file)


def _rows(poses: Poses) -> Iterator[tuple[Any, float | None, bool, np.ndarray]]:
    for n, name in enumerate(poses.frames.tolist()):
        values = np.c_[poses.joints[n], poses.pixels[n], poses.confidence[n]].astype(np.float64).round(5)
        time = None if poses.times is None else round(float(poses.times[n]), 6)
        yield name, time, bool(poses.shows_wearer[n]), values
