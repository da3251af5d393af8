"""Rigid poses and points from rays. Working on rays serves every lens alike."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from egopose.capture.boards import Board, BoardView
from egopose.geometry.camera import Camera
from egopose.geometry.resampling import image_size
from egopose.geometry.rigid import Rigid, moved, rigid, vector_to_rigid
from egopose.io.images import Rgb
from egopose.models.framing import fit_camera

MAX_CORNER_ERROR = 2.0
"""Pixels, RMS."""
MIN_PARALLAX = np.radians(5)


@dataclass(frozen=True)
class Sighting:
    """Known points, and the rays along which one camera saw them."""

    points: Float[np.ndarray, "points 3"]
    rays: Float[np.ndarray, "points 3"]
    focal: float

    @staticmethod
    def of(view: BoardView, camera: Camera) -> Sighting:
        return Sighting(view.points, camera.rays(torch.from_numpy(view.pixels)).numpy(), float(camera.focal()))

    def errors(self, camera_from_points: Rigid) -> Float[np.ndarray, "residuals"]:
        """In about pixels."""
        seen = moved(camera_from_points, self.points)
        return self.focal * (seen / np.linalg.norm(seen, axis=1, keepdims=True) - self.rays).ravel()

    def board_pose(self) -> Rigid:
        return refine(plane_pose(self.points, self.rays)[None], lambda poses: self.errors(poses[0]))[0]


def sight_board(board: Board, image: Rgb, camera: Camera, subject: object) -> Sighting | None:
    """None also where the corners are not a flat board's, as when the detector has taken its edge for a row."""
    if not (view := board.find(image)):
        return None
    sighting = Sighting.of(view, fit_camera(camera, image_size(image), subject))
    return sighting if rms(sighting.errors(sighting.board_pose())) < MAX_CORNER_ERROR else None


def plane_pose(points: Float[np.ndarray, "points 3"], rays: Float[np.ndarray, "points 3"]) -> Rigid:
    """Of points in the plane z = 0, from the homography H with ray × H·(x, y, 1) = 0."""
    middle, spread = points.mean(0), points.std(0).max()
    plane = (points - middle) / spread + (0, 0, 1)
    equations = np.einsum("nij,nk->nijk", np.cross(rays[:, None], np.eye(3)), plane).reshape(-1, 9)
    homography = np.linalg.svd(equations, full_matrices=False)[2][-1].reshape(3, 3)
    homography *= np.sign((rays * (plane @ homography.T)).sum()) / np.linalg.norm(homography[:, :2], axis=0).mean()
    rotation = Rotation.align_vectors(homography.T[:2], np.eye(3)[:2])[0]
    return rigid(rotation.as_matrix(), homography[:, 2] * spread - rotation.apply(middle))


def refine(poses: Float[np.ndarray, "poses 4 4"], errors: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The nearby poses with the least `errors`; those much over 1 count as outliers."""

    def changed(steps: np.ndarray) -> np.ndarray:
        return poses @ vector_to_rigid(steps.reshape(-1, 6))

    start = np.zeros(6 * len(poses))
    return changed(
        least_squares(lambda steps: errors(changed(steps)), start, loss="soft_l1", x_scale="jac", ftol=1e-6).x
    )


def rms(errors: np.ndarray) -> float:
    """Over points, of the residuals of `Sighting.errors`."""
    return float(np.sqrt(3 * np.square(errors).mean()))


def triangulate(
    origins: Float[np.ndarray, "*batch views 3"],
    rays: Float[np.ndarray, "*batch views 3"],
    weights: Float[np.ndarray, "*batch views"],
    tolerance: float = 0.05,
) -> Float[np.ndarray, "*batch 3"]:
    """The point nearest to the rays; NaN without two that cross. Rays that miss by `tolerance` metres give way."""
    across = np.eye(3) - rays[..., None] * rays[..., None, :]
    trust = weights
    for _ in range(12):
        weighted = trust[..., None, None] * across
        points = np.linalg.solve(weighted.sum(-3) + 1e-12 * np.eye(3), (weighted @ origins[..., None]).sum(-3))
        misses = np.linalg.norm((across @ (points[..., None, :, :] - origins[..., None]))[..., 0], axis=-1)
        trust = weights / (1 + (misses / tolerance) ** 2)
    agreeing = rays * ((weights > 0) & (misses < 3 * tolerance))[..., None]
    parallax = np.linalg.norm(np.cross(agreeing[..., None, :], agreeing[..., None, :, :]), axis=-1).max((-2, -1))
    return np.where(parallax[..., None] > np.sin(MIN_PARALLAX), points[..., 0], np.nan)
