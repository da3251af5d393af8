"""A pinhole camera with OpenCV's lens distortion, as Kinects and studio cameras are calibrated."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor

from egopose.geometry.camera import Camera, PinholeCamera, Size

_UNDISTORTION_STEPS = 20


class DistortedCamera(PinholeCamera):
    """`lens` holds k1, k2, p1, p2, k3, k4, k5, k6. It is not batched."""

    @classmethod
    def from_opencv(cls, size: Size, matrix: Sequence[Sequence[float]], distortion: Sequence[float] = ()) -> Self:
        plain = cls.create(size, (matrix[0][0], matrix[1][1]), (matrix[0][2], matrix[1][2]))
        camera = replace(plain, lens=torch.tensor([*distortion, *[0] * (8 - len(distortion))], dtype=torch.float64))
        # Past some radius the polynomial folds back, and would show points from beside the camera.
        radii = torch.linspace(0, 3, 600, dtype=torch.float64)
        spreads = (radii * camera._terms(torch.stack([radii, 0 * radii], -1))[0][:, 0]).diff() > 0
        return replace(camera, max_angle=radii[spreads.cumprod(0).sum()].atan())

    def project(self, points: Tensor) -> Tensor:
        plane = points[..., :2] / points[..., 2:].clamp(min=1e-6)
        radial, tangential = self._terms(plane)
        return super().project(_on_unit_plane(plane * radial + tangential))

    def rays(self, pixels: Tensor) -> Tensor:
        straight = super().rays(pixels)
        plane = distorted = straight[..., :2] / straight[..., 2:]
        for _ in range(_UNDISTORTION_STEPS if self.lens.any() else 0):
            radial, tangential = self._terms(plane)
            plane = ((distorted - tangential) / radial).clamp(-10, 10)
        return torch.nn.functional.normalize(_on_unit_plane(plane), dim=-1)

    def mirrored(self, where: Tensor | bool = True) -> Self:
        flipped = self.lens * self.lens.new_tensor([1, 1, 1, -1, 1, 1, 1, 1])
        chosen = torch.as_tensor(where, device=self.lens.device)[..., None]
        return replace(super().mirrored(where), lens=flipped.where(chosen, self.lens))

    def _terms(self, plane: Tensor) -> tuple[Tensor, Tensor]:
        k1, k2, p1, p2, k3, k4, k5, k6 = self.lens.tolist()
        (x, y), r2 = plane.split(1, -1), plane.square().sum(-1, keepdim=True)
        radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        return radial, 2 * (p2 * x + p1 * y) * plane + r2 * plane.new_tensor([p2, p1])


def camera_matrix(camera: Camera) -> list[list[float]]:
    (fx, _), (_, fy) = camera.pixel_from_sensor.tolist()
    u, v = camera.centre.tolist()
    return [[fx, 0, u], [0, fy, v], [0, 0, 1]]


def _on_unit_plane(plane: Tensor) -> Tensor:
    return torch.cat([plane, torch.ones_like(plane[..., :1])], -1)
