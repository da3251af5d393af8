"""The interactive 3D view: one HTML file that holds its data, and needs no server or network."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from egopose.geometry.skeleton import JOINT_NAMES
from egopose.io.poses import Poses
from egopose.viz.skeleton import BONES, joint_colour

MAX_SCENES = 300
"""Longer footage shows each scene for several frames, which keeps the page to a few megabytes."""
SCENE_SIDE = 96

_TEMPLATE = Path(__file__).parents[1] / "assets" / "view.html"


def view_page(poses: Poses, scenes: Mapping[int, tuple[np.ndarray, np.ndarray]]) -> str:
    """`scenes` holds points and their colours, by the row of their first frame."""
    data = {
        "frames": poses.frames.tolist(),
        "times": (np.arange(len(poses.frames)) / 2 if poses.times is None else poses.times.round(4)).tolist(),
        "timed": poses.times is not None,
        "showsWearer": poses.shows_wearer.tolist(),
        "joints": _millimetres(poses.joints),
        "bones": BONES,
        "colours": [joint_colour(joint) for joint in range(len(JOINT_NAMES))],
        "scenes": [
            {"row": row, "points": _millimetres(points), "colours": _packed(colours)}
            for row, (points, colours) in sorted(scenes.items())
        ],
    }
    # With no "<" in it, a file's name cannot close the script element.
    return _TEMPLATE.read_text(encoding="utf-8").replace("{{data}}", json.dumps(data).replace("<", "\\u003c"))


def _millimetres(points: np.ndarray) -> str:
    return _packed((points * 1000).clip(-32000, 32000).round().astype("<i2"))


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()
