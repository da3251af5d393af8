"""Scaramuzza's polynomial fisheye model."""

import math
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Self

import numpy as np
import torch
from torch import Tensor

from egopose.geometry.camera import Camera, Size, as_doubles

# Fitted polynomials miss radius 0 on the axis by a little. That residue fades in over this angle.
AXIS_BLEND = 1e-3
WIDEST_FIT = math.radians(120)
FITTED_TERMS = 11
FIT_TOLERANCE = math.radians(0.1)
# Of its radius: further than the two polynomials disagree there.
_PAST_THE_RIM = 1.01


class FisheyeCamera(Camera):
    """radius = W2C(angle − π/2), and a pixel at that radius looks along (x, y, −C2W(radius)).

    `lens` holds the two polynomials one after the other, padded to one length, constant terms first.
    """

    @classmethod
    def create(
        cls,
        size: Size,
        centre: tuple[float, float],
        camera_to_world: Sequence[float],
        world_to_camera: Sequence[float],
        affine: tuple[float, float, float] = (1.0, 0.0, 0.0),
    ) -> Self:
        """From OCamCalib's values. `centre` is (u, v) and `affine` is (c, d, e)."""
        terms = max(len(camera_to_world), len(world_to_camera))
        padded = [[*values, *[0.0] * (terms - len(values))] for values in (camera_to_world, world_to_camera)]
        c, d, e = affine
        centre_tensor, matrix, lens = as_doubles(centre, [[1, e], [d, c]], padded[0] + padded[1])
        return cls(size, centre_tensor, matrix, lens, cls._trusted_angle(lens, size))

    @classmethod
    def from_lens(
        cls, size: Size, centre: tuple[float, float], matrix: np.ndarray, radius: Callable[[np.ndarray], np.ndarray]
    ) -> Self:
        """Fit both polynomials to another model, in which pixel = centre + matrix · radius(angle) · direction."""
        focal, angles = matrix[0, 0], np.linspace(1e-3, WIDEST_FIT, 600)
        with np.errstate(all="ignore"):
            radii = focal * radius(angles)
            slopes = np.gradient(radii, angles)
            # Only where the lens still spreads its rays, and the sensor can show them.
            usable = np.cumprod((slopes > 0.3 * abs(slopes[0])) & (radii < 0.6 * math.hypot(*size))).astype(bool)
        if usable.sum() < 50 or not 0.5 < matrix[1, 1] / focal < 2:
            raise ValueError("its focal lengths and distortion describe no lens")
        angles, radii = angles[usable], radii[usable]
        to_world, error = _fit_to_world(angles, radii)
        # Past the field that was calibrated, a model may swing so that no polynomial follows it.
        while error > FIT_TOLERANCE and angles[-1] > math.pi / 2:
            angles, radii = angles[:-5], radii[:-5]
            to_world, error = _fit_to_world(angles, radii)
        to_camera = np.polynomial.Polynomial.fit(angles - math.pi / 2, radii, FITTED_TERMS - 1).convert().coef
        lens = [to_world[0], 0.0, *to_world[1:], *to_camera]
        return cls(size, *as_doubles(centre, (matrix / focal).tolist(), lens, angles[-1]))

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> FisheyeCamera:
        """Read a calibration of egopose, SceneEgo, OCamCalib, OpenCV, ROS or Kalibr."""
        from egopose.io.calibration import read_calibration  # the only way up from this layer

        return read_calibration(path)

    @staticmethod
    def _radius(lens: Tensor, angle: Tensor) -> Tensor:
        polynomial = lens[..., lens.shape[-1] // 2 :]
        residue = _evaluate(polynomial, angle.new_tensor(-math.pi / 2))
        radius = _evaluate(polynomial, angle - math.pi / 2) - residue * (1 - angle / AXIS_BLEND).clamp(min=0)
        # Next to the axis the polynomial cancels to rounding noise; the lens is linear there.
        return torch.where(angle < AXIS_BLEND / 10, -lens[..., 0] * angle, radius)

    @staticmethod
    def _angle(lens: Tensor, radius: Tensor) -> Tensor:
        return torch.atan2(radius, -_evaluate(lens[..., : lens.shape[-1] // 2], radius))

    def _angle_at(self, radius: Tensor) -> Tensor:
        """Beyond the field a polynomial may fold back, and black corners would then count as in view."""
        lens, widest = (self._aligned(values, radius[..., None]) for values in (self.lens, self.max_angle))
        angle = self._angle(lens, radius)
        return torch.where(radius > _PAST_THE_RIM * self._radius(lens, widest), angle.maximum(widest + 1e-3), angle)

    @classmethod
    def _trusted_angle(cls, lens: Tensor, size: Size) -> Tensor:
        """The widest angle in the image up to which the polynomials still invert each other."""
        radii = torch.linspace(0, math.hypot(*size) / 2, 512, dtype=lens.dtype)
        angles = cls._angle(lens, radii)
        agree = (cls._radius(lens, angles) - radii).abs() < 0.002 * min(size)
        return (angles * agree.cumprod(0)).max()


def _fit_to_world(angles: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, float]:
    """The terms but for the linear one, which stays zero as in OCamCalib, and the largest error as an angle."""
    powers = np.array([0, *range(2, FITTED_TERMS)])
    weights = np.sin(angles) ** 2 / radii
    design, wanted = (radii[:, None] / radii[-1]) ** powers * weights[:, None], -radii / np.tan(angles) * weights
    terms = np.linalg.lstsq(design, wanted)[0]
    return terms / radii[-1] ** powers, float(np.abs(design @ terms - wanted).max())


def odd_polynomial(angle: np.ndarray, terms: Sequence[float] | np.ndarray) -> np.ndarray:
    """Kannala and Brandt's radius: θ·(1 + k₁θ² + k₂θ⁴ + …)."""
    return angle * np.polynomial.polynomial.polyval(angle**2, [1, *terms])


def _evaluate(polynomial: Tensor, x: Tensor) -> Tensor:
    value = torch.zeros_like(x)
    for coefficient in reversed(polynomial.unbind(-1)):
        value = torch.addcmul(coefficient, value, x)
    return value
