"""A fisheye calibration from views of a board. It works on rays, so the lens may see past 180°."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from egopose.capture.boards import BoardView
from egopose.capture.poses import plane_pose
from egopose.errors import EgoposeError
from egopose.geometry.camera import Size
from egopose.geometry.fisheye import FisheyeCamera, odd_polynomial
from egopose.geometry.image_circle import ImageCircle

MIN_VIEWS = 6
MAX_VIEWS = 80
MAX_ERROR = 0.002
"""Of the image's short side: a fit with a larger RMS error is refused."""
RINGS, SECTORS = 4, 8

# Focal length, aspect ratio, centre, and three odd terms in the angle.
_INTRINSICS = 7
# A pull of the odd terms towards zero, which tames the lens where no corner was seen.
_PRIOR = np.array([1.0, 10.0, 100.0])


@dataclass(frozen=True)
class LensFit:
    camera: FisheyeCamera
    views: list[BoardView]
    errors: list[Float[np.ndarray, "corners"]]
    rejected_views: int

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.square(np.concatenate(self.errors)).mean()))

    def corners(self) -> Float[np.ndarray, "corners 2"]:
        return np.concatenate([view.pixels for view in self.views])

    def widest_field(self) -> float:
        """Degrees, across the corners that were seen."""
        return 2 * math.degrees(self.camera.rays(torch.from_numpy(self.corners()))[:, 2].min().acos())

    def coverage(self) -> list[float]:
        """For each ring from the axis out to 90°, the share of its sectors on the sensor that have a corner."""
        ring_width, sector_width = np.pi / 2 / RINGS, 2 * np.pi / SECTORS
        x, y, z = self.camera.rays(torch.from_numpy(self.corners())).numpy().T
        rings, sectors = np.arctan2(np.hypot(x, y), z) // ring_width, np.arctan2(y, x) // sector_width
        seen = np.zeros((RINGS, SECTORS), bool)
        seen[rings.astype(int).clip(max=RINGS - 1), sectors.astype(int) % SECTORS] = True
        tilts, turns = (np.mgrid[:RINGS, :SECTORS] + 0.5) * [[[ring_width]], [[sector_width]]]
        middles = np.stack([np.sin(tilts) * np.cos(turns), np.sin(tilts) * np.sin(turns), np.cos(tilts)], -1)
        reachable = seen | self.camera.locate(torch.from_numpy(middles))[1].numpy()
        return [round(float(ring[part].mean()), 2) for ring, part in zip(seen, reachable, strict=True) if part.any()]


def fit_lens(views: Sequence[BoardView], size: Size) -> LensFit:
    if len(views) < MIN_VIEWS:
        raise EgoposeError(
            f"The board was found in {len(views)} frames, and {MIN_VIEWS} are needed; check that its size counts "
            "inner corners, across and then down, and that it is sharp and whole."
        )
    chosen = _most_varied(views, MAX_VIEWS)
    guesses = [
        np.array([min(size) / math.radians(field), 1, (size[0] - 1) / 2, (size[1] - 1) / 2, 0, 0, 0])
        for field in range(60, 261, 20)
    ]
    starts = [(lens, np.array([_board_pose(lens, view) for view in chosen])) for lens in guesses]
    lens, poses = min(starts, key=lambda start: np.median(np.concatenate(_errors(start[0], start[1], chosen))))
    lens, _ = _adjust(lens, poses, chosen)
    # With a good lens, boards that began in the wrong pose find the right one.
    lens, poses = _adjust(lens, np.array([_board_pose(lens, view) for view in chosen]), chosen)
    errors = np.array([np.sqrt(np.square(error).mean()) for error in _errors(lens, poses, chosen)])
    kept = np.flatnonzero(errors <= max(3 * np.median(errors), 0.5))
    good = [chosen[n] for n in kept]
    lens, poses = _adjust(lens, poses[kept], good)

    matrix = np.diag([lens[0], lens[0] * lens[1]])
    camera = FisheyeCamera.from_lens(size, (lens[2], lens[3]), matrix, lambda angle: odd_polynomial(angle, lens[4:]))
    fit = LensFit(camera, good, _errors(lens, poses, good), len(chosen) - len(good))
    if not fit.rms < MAX_ERROR * min(size):
        raise EgoposeError(f"No lens fits these corners ({fit.rms:.1f} px RMS); use a flat board and sharp frames.")
    normals = Rotation.from_rotvec(poses[:, :3]).as_matrix()[:, :, 2]
    if np.abs(normals @ normals.T).min() > math.cos(math.radians(20)):
        raise EgoposeError(
            "The board faces the same way in every frame, which fixes no lens; tilt it and move it about."
        )
    return fit


def rough_lens(size: Size, circle: ImageCircle, field_of_view: float) -> FisheyeCamera:
    """An equidistant lens, whose image circle spans `field_of_view` degrees."""
    focal = circle.radius / math.radians(field_of_view / 2)
    return FisheyeCamera.from_lens(size, circle.centre, focal * np.eye(2), lambda angle: angle)


def _most_varied(views: Sequence[BoardView], limit: int) -> list[BoardView]:
    """Each next view is the one least like those so far, which thins a video's near-copies."""
    looks = np.array([[*view.pixels.mean(0), *2 * view.pixels.std(0)] for view in views])
    chosen: list[int] = []
    distances = np.full(len(views), np.inf)
    while len(chosen) < min(limit, len(views)):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(looks - looks[chosen[-1]], axis=1))
        distances[chosen] = -1
    return [views[n] for n in sorted(chosen)]


def _project(lens: np.ndarray, points: np.ndarray) -> np.ndarray:
    off_axis = np.hypot(points[:, 0], points[:, 1]).clip(1e-12)
    radius = lens[0] * odd_polynomial(np.arctan2(off_axis, points[:, 2]), lens[4:])
    return lens[2:4] + points[:, :2] * (radius / off_axis)[:, None] * (1, lens[1])


def _board_pose(lens: np.ndarray, view: BoardView) -> Float[np.ndarray, "6"]:
    """A rotation vector and a shift."""
    sensor = (view.pixels - lens[2:4]) / (lens[0], lens[0] * lens[1])
    radius, table = np.hypot(*sensor.T).clip(1e-9), np.linspace(0, 2.4, 500)
    angle = np.interp(radius, np.maximum.accumulate(odd_polynomial(table, lens[4:])), table)
    rays = np.c_[sensor * (np.sin(angle) / radius)[:, None], np.cos(angle)]
    pose = plane_pose(view.points, rays)
    return np.r_[Rotation.from_matrix(pose[:3, :3]).as_rotvec(), pose[:3, 3]]


def _errors(lens: np.ndarray, poses: np.ndarray, views: Sequence[BoardView]) -> list[np.ndarray]:
    return [
        np.linalg.norm(
            _project(lens, Rotation.from_rotvec(pose[:3]).apply(view.points) + pose[3:]) - view.pixels, axis=1
        )
        for pose, view in zip(poses, views, strict=True)
    ]


def _adjust(lens: np.ndarray, poses: np.ndarray, views: Sequence[BoardView]) -> tuple[np.ndarray, np.ndarray]:
    owner = np.concatenate([np.full(len(view.points), n) for n, view in enumerate(views)])
    points, pixels = (np.concatenate([getattr(view, name) for view in views]) for name in ("points", "pixels"))

    def residuals(values: np.ndarray) -> np.ndarray:
        pose = values[_INTRINSICS:].reshape(-1, 6)
        turned = np.einsum("nij,nj->ni", Rotation.from_rotvec(pose[:, :3]).as_matrix()[owner], points)
        return np.r_[(_project(values[:_INTRINSICS], turned + pose[owner, 3:]) - pixels).ravel(), _PRIOR * values[4:7]]

    def jacobian(values: np.ndarray) -> np.ndarray:
        """No corner depends on two boards, so one step serves the same parameter of them all."""
        base, step = residuals(values), 1e-6
        result = np.zeros((len(base), len(values)))
        for parameter in range(_INTRINSICS + 6):
            moved = values.copy()
            moved[parameter if parameter < _INTRINSICS else np.s_[parameter::6]] += step
            slope = (residuals(moved) - base) / step
            if parameter < _INTRINSICS:
                result[:, parameter] = slope
            else:
                result[np.arange(2 * len(owner)), parameter + 6 * owner.repeat(2)] = slope[: 2 * len(owner)]
        return result

    start = np.r_[lens, poses.ravel()]
    values = least_squares(residuals, start, jacobian, loss="soft_l1", x_scale="jac", ftol=1e-5, max_nfev=40).x
    return values[:_INTRINSICS], values[_INTRINSICS:].reshape(-1, 6)
