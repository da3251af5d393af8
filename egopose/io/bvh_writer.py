"""Poses as a BVH file: centimetres, Y up, the wearer facing +Z, and the camera at the origin."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from egopose.geometry.skeleton import JOINT_NAMES, PARENTS
from egopose.io.files import atomic

BVH_FROM_CAMERA = 100 * np.array([[-1.0, 0, 0], [0, 0, -1], [0, -1, 0]])
_REST = {"shoulder": (1, 0, 0), "elbow": (1, 0, 0), "wrist": (1, 0, 0), "toe": (0, 0, 1)}
_ROTATION = "CHANNELS 3 Zrotation Xrotation Yrotation"
_FASTEST_RATE = 240

Motion = Float[np.ndarray, "frames 15 3"]


def at_steady_rate(times: np.ndarray, joints: Motion, known: np.ndarray, max_gap: float) -> tuple[float, Motion]:
    """BVH has one frame time. The known poses are interpolated to the usual one, and held through gaps and ends."""
    if len(times) == 1:
        return 1 / 30, joints
    steps = np.diff(times)
    usual = np.quantile(steps, 0.5, method="lower")
    # A mean, since Matroska rounds its times to milliseconds.
    period = max(float(steps[np.abs(steps - usual) <= 0.3 * usual].mean()), 1 / _FASTEST_RATE)
    ticks = times[0] + period * np.arange(round((times[-1] - times[0]) / period) + 1)
    times, joints = times[known], joints[known]
    if len(times) == 1:
        return period, joints.repeat(len(ticks), 0)
    before = (np.searchsorted(times, ticks + 1e-6, "right") - 1).clip(0, len(times) - 2)
    span = times[before + 1] - times[before]
    share = ((ticks - times[before]) / span).clip(0, 1)
    share = np.where(span > max(max_gap, 1.5 * period), share > 1 - 1e-6, share)[:, None, None]
    return period, joints[before] * (1 - share) + joints[before + 1] * share


def write_bvh(path: Path, period: float, joints: Motion, lengths: Float[np.ndarray, "14"]) -> None:
    """Each bone keeps its direction and gets its length from `lengths`. Twist about a bone is unknown, and zero."""
    points = joints @ BVH_FROM_CAMERA.T
    channels = [points[:, 0]]

    def below(joint: int, above: Rotation) -> Iterator[str]:
        """The lines inside a joint. One with several bones gets a pivot for each, as they turn apart."""
        children = [child for child in range(1, len(PARENTS)) if PARENTS[child] == joint]
        if len(children) != 1:
            channels.append(np.zeros((len(points), 3)))
        if not children:
            yield from ("End Site", "{", "OFFSET 0 0 0", "}")
        for child in children:
            side, _, kind = JOINT_NAMES[child].partition("_")
            rest = np.multiply(_REST.get(kind, (0, -1, 0)), (1 if side == "left" else -1, 1, 1)).astype(float)
            turn = _shortest_turn(rest, above.inv().apply(points[:, child] - points[:, joint]))
            channels.append(np.unwrap(turn.as_euler("ZXY", degrees=True, suppress_warnings=True), period=360, axis=0))
            if len(children) > 1:
                yield from (f"JOINT to_{JOINT_NAMES[child]}", "{", "OFFSET 0 0 0", _ROTATION)
            offset = "OFFSET {:.4f} {:.4f} {:.4f}".format(*(100 * lengths[child - 1] * rest + 0))
            yield from (f"JOINT {JOINT_NAMES[child]}", "{", offset, _ROTATION)
            yield from below(child, above * turn)
            yield from "}" * len(children)

    root = "CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation"
    lines = ["HIERARCHY", "ROOT neck", "{", "OFFSET 0 0 0", root, *below(0, Rotation.identity(len(points))), "}"]
    header = [*_indented(lines), "MOTION", f"Frames: {len(points)}", f"Frame Time: {period:.8f}"]
    with atomic(path) as partial:
        np.savetxt(partial, np.hstack(channels), "%.4f", header="\n".join(header), comments="")


def _shortest_turn(start: np.ndarray, ends: np.ndarray) -> Rotation:
    axes = np.cross(start, ends)
    sines = np.linalg.norm(axes, axis=1, keepdims=True)
    axes = np.where(sines > 1e-9, axes / sines.clip(1e-9), np.roll(start, 1))
    return Rotation.from_rotvec(axes * np.arctan2(sines, ends @ start[:, None]))


def _indented(lines: list[str]) -> Iterator[str]:
    depth = 0
    for line in lines:
        depth -= line == "}"
        yield "\t" * depth + line
        depth += line == "{"
