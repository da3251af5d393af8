"""Rigid transforms as 4×4 arrays that act on column vectors."""

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

Rigid = Float[np.ndarray, "*batch 4 4"]


def rigid(rotation: np.ndarray, translation: np.ndarray | float = 0.0) -> Rigid:
    matrix = np.tile(np.eye(4), (*rotation.shape[:-2], 1, 1))
    matrix[..., :3, :3], matrix[..., :3, 3] = rotation, translation
    return matrix


def moved(transform: Rigid, points: Float[np.ndarray, "*batch points 3"]) -> Float[np.ndarray, "*batch points 3"]:
    return points @ transform[..., :3, :3].mT + transform[..., None, :3, 3]


def vector_to_rigid(vectors: Float[np.ndarray, "*batch 6"]) -> Rigid:
    """From a rotation vector followed by a translation."""
    return rigid(Rotation.from_rotvec(vectors[..., :3]).as_matrix(), vectors[..., 3:])


def fit_rigid(source: Float[np.ndarray, "points 3"], target: Float[np.ndarray, "points 3"]) -> Rigid:
    """The least-squares transform from `source` to `target`."""
    turn = Rotation.align_vectors(target - target.mean(0), source - source.mean(0))[0].as_matrix()
    return rigid(turn, target.mean(0) - turn @ source.mean(0))


def mean_rigid(transforms: Float[np.ndarray, "count 4 4"]) -> Rigid:
    return rigid(Rotation.from_matrix(transforms[:, :3, :3]).mean().as_matrix(), transforms[:, :3, 3].mean(0))


def separation(first: Rigid, second: Rigid) -> tuple[np.ndarray, np.ndarray]:
    """Millimetres between the origins, and degrees between the axes."""
    turn = Rotation.from_matrix(first[..., :3, :3].mT @ second[..., :3, :3])
    return 1000 * np.linalg.norm(first[..., :3, 3] - second[..., :3, 3], axis=-1), np.degrees(turn.magnitude())


def looking_along(forward: np.ndarray, down: np.ndarray) -> Float[np.ndarray, "*batch 3 3"]:
    """The rotation of a camera whose z is `forward`, and whose y is nearest to `down`."""
    right = np.cross(down, forward)
    axes = np.stack(np.broadcast_arrays(right, np.cross(forward, right), forward), -1)
    return axes / np.linalg.norm(axes, axis=-2, keepdims=True)


def is_rigid(matrices: Float[np.ndarray, "*batch 4 4"]) -> np.ndarray:
    """Within the rounding of a file written with three decimals."""
    rotations = matrices[..., :3, :3]
    square = np.abs(rotations @ rotations.mT - np.eye(3)).max((-2, -1)) < 0.01
    return square & (np.linalg.det(rotations) > 0) & (np.abs(matrices[..., 3, :] - (0, 0, 0, 1)).max(-1) < 0.01)
