"""Biovision motion files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from egopose.errors import EgoposeError
from egopose.io.files import MEBIBYTE, read_text

MAX_BYTES = 256 * MEBIBYTE
MAX_JOINTS = 1024
_CHANNELS = {f"{axis}{kind}" for axis in "xyz" for kind in ("position", "rotation")}


@dataclass
class BvhJoint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    channels: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BvhClip:
    """Joints come after their parents. An End Site is a joint named `<parent>_end`."""

    joints: list[BvhJoint]
    seconds_per_frame: float
    values: Float[np.ndarray, "frames channels"]

    def forward_kinematics(
        self, frames: np.ndarray | slice = np.s_[:]
    ) -> tuple[Float[np.ndarray, "frames joints 3"], Float[np.ndarray, "frames joints 3 3"]]:
        """Positions and orientations in the file's own axes and units."""
        values = self.values[frames]
        columns = iter(values.T)
        positions = np.zeros((len(values), len(self.joints), 3))
        rotations = np.zeros((len(values), len(self.joints), 3, 3))
        for index, joint in enumerate(self.joints):
            offset, local = np.tile(joint.offset, (len(values), 1)), np.eye(3)
            for channel, column in zip(joint.channels, columns, strict=False):
                axis = "xyz".index(channel[0])
                if channel.endswith("position"):
                    offset[:, axis] = column
                else:
                    local = local @ Rotation.from_rotvec(np.outer(column, np.eye(3)[axis]), degrees=True).as_matrix()
            if joint.parent < 0:
                positions[:, index], rotations[:, index] = offset, local
            else:
                above = rotations[:, joint.parent]
                positions[:, index] = positions[:, joint.parent] + np.einsum("fij,fj->fi", above, offset)
                rotations[:, index] = above @ local
        return positions, rotations


def read_bvh(path: Path) -> BvhClip:
    lines = (line for line in read_text(path, MAX_BYTES).splitlines() if line.strip())
    try:
        joints = _read_hierarchy(lines)
        count, seconds = int(_header_value(lines, "frames")), float(_header_value(lines, "frame time"))
        rows = list(lines)
        if not 0 < count <= len(rows):  # some exporters announce the last frame's number, and not the count
            raise ValueError(f"it announces {count} frames and has {len(rows)}")
        values = np.loadtxt(rows, ndmin=2)
        channels = sum(len(joint.channels) for joint in joints)
        if values.shape[1] != channels:
            raise ValueError(f"its joints have {channels} channels and its rows {values.shape[1]} values")
        offsets = [joint.offset for joint in joints]
        if not (0 < seconds < np.inf and np.isfinite(values).all() and np.isfinite(offsets).all()):
            raise ValueError("it has a value that is not finite, or a frame time that is not positive")
    except (ValueError, IndexError, StopIteration) as error:
        cause = str(error).split(";")[0].rstrip(".") if isinstance(error, ValueError) else "it is cut off"
        raise EgoposeError(f"{path} is not a readable BVH file: {cause}; export it again.") from None
    return BvhClip(joints, seconds, values)


def _header_value(lines: Iterator[str], name: str) -> str:
    label, _, value = next(lines).partition(":")
    if label.lower().split() != name.split():
        raise ValueError(f"expected {name.title()!r} and found {label[:40]!r}")
    return value


def _read_hierarchy(lines: Iterator[str]) -> list[BvhJoint]:
    joints: list[BvhJoint] = []
    open_joints: list[int] = []
    for line in lines:
        keyword, *rest = line.replace("{", " ").split() or ["{"]
        keyword = keyword.lower()
        if keyword in ("root", "joint", "end"):
            parent = -1 if keyword == "root" else open_joints[-1]
            open_joints.append(len(joints))
            joints.append(BvhJoint(f"{joints[parent].name}_end" if keyword == "end" else " ".join(rest), parent))
            if len(joints) > MAX_JOINTS:
                raise ValueError(f"it has over {MAX_JOINTS} joints")
        elif keyword == "offset":
            x, y, z = map(float, rest)
            joints[open_joints[-1]].offset = [x, y, z]
        elif keyword == "channels":
            channels = [name.lower() for name in rest[1:]]
            if len(channels) != int(rest[0]) or not _CHANNELS.issuperset(channels):
                raise ValueError(f"cannot use {line.strip()[:80]!r}")
            joints[open_joints[-1]].channels = channels
        elif keyword == "}":
            open_joints.pop()
        elif keyword == "motion" and joints and not open_joints:
            return joints
    raise ValueError("it has no whole HIERARCHY followed by MOTION")
