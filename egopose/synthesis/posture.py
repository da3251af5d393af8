"""Motion described without a body, so that procedural and captured motion drive the same people."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

Frames = Float[np.ndarray, "*batch 3 3"]
Support = Literal["floor", "seat", "desk", "table", "wall", "bed", "stairs"]

LEFTWARD, BACKWARD, UP = np.eye(3)
SIDE_SIGNS = np.array([1.0, -1.0])


@dataclass(frozen=True)
class Limbs:
    """Unit vectors for the left and right limb. The lower bone bends about `hinge`, right-handedly."""

    upper: Float[np.ndarray, "*frames 2 3"]
    lower: Float[np.ndarray, "*frames 2 3"]
    hinge: Float[np.ndarray, "*frames 2 3"]

    def frames(self) -> tuple[Frames, Frames]:
        return frame_from(self.upper, self.hinge), frame_from(self.lower, self.hinge)

    def turned(self, rotations: Float[np.ndarray, "frames 3 3"]) -> Limbs:
        return Limbs(*(vectors @ rotations.mT for vectors in (self.upper, self.lower, self.hinge)))


@dataclass(frozen=True)
class Motion:
    """Orientations are in the world, except that the arms are in the chest's frame."""

    name: str
    position: Float[np.ndarray, "frames 3"]
    """Midway between the hips, in leg lengths."""
    pelvis: Float[np.ndarray, "frames 3 3"]
    chest: Float[np.ndarray, "frames 3 3"]
    head: Float[np.ndarray, "frames 3 3"]
    arms: Limbs
    hands: Float[np.ndarray, "frames 2 4"]
    """Twist, flexion and finger curl, in radians; then how far the fingers are closed up, from 0 to 1."""
    shrugs: Float[np.ndarray, "frames 2 2"]
    """How far each shoulder is raised and pushed forward, in radians."""
    legs: Limbs
    feet: Float[np.ndarray, "frames 2 3 3"]
    clearance: Float[np.ndarray, "frames"] | None
    """How far the lowest point of the body is off the ground, in leg lengths; None to trust `position`."""
    support: Support = "floor"


def unit(vectors: np.ndarray) -> np.ndarray:
    # NumPy's own sums along so short an axis take ten times as long.
    lengths = np.sqrt(sum(np.moveaxis(np.square(vectors), -1, 0)))
    return vectors / np.maximum(lengths, 1e-9)[..., None]


def frame_from(first: np.ndarray, second: np.ndarray) -> Frames:
    """The rotation whose first column is along `first` and whose second is nearest to `second`."""
    x = unit(first)
    z = unit(np.cross(x, second))
    return np.stack(np.broadcast_arrays(x, np.cross(z, x), z), -1)


def about(axes: np.ndarray, angles: np.ndarray | float = 1.0) -> Frames:
    """Rotations about unit axes, or from rotation vectors when `angles` is left out."""
    vectors = axes * np.asarray(angles)[..., None]
    return Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix().reshape(*vectors.shape, 3)


def tilt(degrees: Float[np.ndarray, "*batch 3"]) -> Frames:
    """From pitch (forward is positive), roll and yaw."""
    angles = Rotation.from_euler("xyz", degrees.reshape(-1, 3), degrees=True)
    return angles.as_matrix().reshape(*degrees.shape, 3)


def between(start: Frames, end: Frames, share: float) -> Frames:
    return start @ about(Rotation.from_matrix(start.mT @ end).as_rotvec(), share)


def reach(targets: np.ndarray, joint_towards: np.ndarray) -> Limbs:
    """Two equal bones from the origin to `targets`, in limb lengths, bending towards `joint_towards`."""
    along, aside, normal = np.moveaxis(frame_from(targets, joint_towards), -1, 0)
    cosine = np.linalg.norm(targets, axis=-1, keepdims=True).clip(0.25, 0.999)
    bulge = aside * np.sqrt(1 - cosine**2)
    return Limbs(along * cosine + bulge, along * cosine - bulge, -normal)
