"""Scaramuzza's polynomial fisheye model."""

import math
from collections.abc import Sequence
from os import PathLike
from typing import Self

import torch
from torch import Tensor

from egopose.geometry.camera import Camera, Size, as_doubles

# Fitted polynomials miss radius 0 on the axis by a little. That residue fades in over this angle.
AXIS_BLEND = 1e-3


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
    def from_file(cls, path: str | PathLike[str]) -> "FisheyeCamera":
        """Read SceneEgo's calibration JSON or OCamCalib's calib_results.txt."""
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

    @classmethod
    def _trusted_angle(cls, lens: Tensor, size: Size) -> Tensor:
        """The widest angle in the image up to which the polynomials still invert each other."""
        radii = torch.linspace(0, math.hypot(*size) / 2, 512, dtype=lens.dtype)
        angles = cls._angle(lens, radii)
        agree = (cls._radius(lens, angles) - radii).abs() < 0.002 * min(size)
        return (angles * agree.cumprod(0)).max()


def _evaluate(polynomial: Tensor, x: Tensor) -> Tensor:
    value = torch.zeros_like(x)
    for coefficient in reversed(polynomial.unbind(-1)):
        value = value * x + coefficient
    return value
