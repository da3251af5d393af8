"""poses.npz: what `predict` writes, and `eval` reads."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from egopose.errors import EgoposeError
from egopose.geometry.skeleton import JOINT_COUNT, JOINT_NAMES
from egopose.io.arrays import read_arrays, write_arrays

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Poses:
    frames: np.ndarray
    """File names, or a video's frame numbers."""
    joints: Float[np.ndarray, "frames 15 3"]
    pixels: Float[np.ndarray, "frames 15 2"]
    confidence: Float[np.ndarray, "frames 15"]
    shows_wearer: Bool[np.ndarray, "frames"]
    times: Float[np.ndarray, "frames"] | None = None
    """Seconds."""


def write_poses(path: Path, poses: Poses, complete: bool = True) -> None:
    arrays = {name: value for name, value in vars(poses).items() if value is not None}
    write_arrays(path, format_version=FORMAT_VERSION, complete=complete, joint_names=JOINT_NAMES, **arrays)


@dataclass(frozen=True)
class StoredJoints:
    """Any method's poses."""

    joints: Float[np.ndarray, "frames 15 3"]
    frames: list[str] | None
    sequences: list[str] | None


def read_joints(path: Path) -> StoredJoints:
    arrays = read_arrays(path, ("joints",), ("frames", "sequences", "joint_names", "format_version"))
    if np.any(arrays.get("format_version", 1) != FORMAT_VERSION):
        raise EgoposeError(f"{path} has format version {arrays['format_version']}; upgrade egopose to read it.")
    joints = arrays["joints"]
    if joints.shape[1:] != (JOINT_COUNT, 3) or joints.dtype.kind not in "fiu":
        raise EgoposeError(f"{path}: joints is {joints.dtype} {joints.shape}; expected numbers, (frames, 15, 3).")
    for name in ("frames", "sequences"):
        if name in arrays and arrays[name].shape != joints.shape[:1]:
            raise EgoposeError(f"{path} has {len(joints)} poses and {name} of shape {arrays[name].shape}.")
    if "joint_names" in arrays:
        names = [name.lower() for name in _texts(arrays["joint_names"].ravel())]
        if sorted(names) != sorted(JOINT_NAMES):
            raise EgoposeError(f"{path}: joint_names should be {', '.join(JOINT_NAMES)}, in any order.")
        joints = joints[:, [names.index(name) for name in JOINT_NAMES]]
    frames, sequences = (_texts(arrays[name]) if name in arrays else None for name in ("frames", "sequences"))
    return StoredJoints(joints.astype(np.float64), frames, sequences)


def _texts(values: np.ndarray) -> list[str]:
    """7, 7.0 and "7" name the same frame."""
    if values.dtype.kind == "S":
        return [value.decode(errors="replace") for value in values.tolist()]
    return [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values.tolist()]
