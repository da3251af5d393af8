"""Central cameras as values that follow their image through crops, resizes and mirrors."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import Self

import torch
from cachetools import LRUCache, cached
from jaxtyping import Bool, Float
from torch import Tensor

Size = tuple[int, int]
"""Width, then height."""

# Keeps square roots differentiable on the optical axis.
TINY = 1e-20


@dataclass(frozen=True, eq=False)
class Camera(ABC):
    """A radially symmetric lens, then an affine map from its sensor plane to pixels.

    The tensors may share leading batch dimensions, which line up with the leading dimensions of the
    points or pixels passed in. A subclass gives the lens: radius from angle, and back.
    """

    size: Size
    centre: Float[Tensor, "*batch 2"]
    pixel_from_sensor: Float[Tensor, "*batch 2 2"]
    lens: Float[Tensor, "*batch parameters"]
    max_angle: Float[Tensor, "*batch"]
    """Radians from the axis to the edge of the lens's field."""

    @staticmethod
    @abstractmethod
    def _radius(lens: Tensor, angle: Tensor) -> Tensor: ...

    @staticmethod
    @abstractmethod
    def _angle(lens: Tensor, radius: Tensor) -> Tensor: ...

    def project(self, points: Float[Tensor, "*shape 3"]) -> Float[Tensor, "*shape 2"]:
        """Pixels of camera-frame points. They mean something only where `sees` holds."""
        points = _floating(points)
        off_axis, angle = _polar(points)
        radius = self._radius(self._aligned(self.lens, points), angle)
        sensor = points[..., :2] * (radius / off_axis)[..., None]
        return _apply(self._aligned(self.pixel_from_sensor, points), sensor) + self._aligned(self.centre, points)

    def rays(self, pixels: Float[Tensor, "*shape 2"]) -> Float[Tensor, "*shape 3"]:
        """Unit directions through pixels."""
        pixels = _floating(pixels)
        sensor_from_pixel = self._aligned(_inverse(self.pixel_from_sensor), pixels)
        sensor = _apply(sensor_from_pixel, pixels - self._aligned(self.centre, pixels))
        radius = (sensor.square().sum(-1) + TINY).sqrt()
        angle = self._angle_at(radius)
        return torch.cat([sensor * (angle.sin() / radius)[..., None], angle.cos()[..., None]], -1)

    def sees(self, points: Float[Tensor, "*shape 3"]) -> Bool[Tensor, "*shape"]:
        """Whether points lie in the lens's field. They may still fall outside the image."""
        return _polar(points)[1] <= self._aligned(self.max_angle, points)

    def contains(self, pixels: Float[Tensor, "*shape 2"]) -> Bool[Tensor, "*shape"]:
        return ((pixels >= -0.5) & (pixels <= pixels.new_tensor(self.size) - 0.5)).all(-1)

    def locate(self, points: Float[Tensor, "*shape 3"]) -> tuple[Float[Tensor, "*shape 2"], Bool[Tensor, "*shape"]]:
        """The points' pixels, and which of the points are in the image."""
        pixels = self.project(points)
        return pixels, self.sees(points) & self.contains(pixels)

    def pixel_rays(self) -> Float[Tensor, "*batch height width 3"]:
        """The ray through every pixel's centre, in float32."""
        tensors = self._tensors().values()
        if torch.compiler.is_compiling() or any(tensor.requires_grad for tensor in tensors):
            return self._all_rays()
        if not (batch := self.max_angle.shape):
            return _remembered_rays(self).clone()
        # The usual training batch is one camera many times over. On a GPU, finding out would stall the step.
        if self.centre.is_cpu and all((tensor == tensor[0]).all() for tensor in tensors):
            return type(self)(self.size, *(tensor[0] for tensor in tensors)).pixel_rays().expand(*batch, -1, -1, -1)
        return self._all_rays()

    def cropped(self, left: float, top: float, size: Size) -> Self:
        return replace(self, size=size, centre=self.centre - self.centre.new_tensor([left, top]))

    def resized(self, size: Size) -> Self:
        if size == self.size:
            return self
        scale = self.centre.new_tensor(size) / self.centre.new_tensor(self.size)
        centre = (self.centre + 0.5) * scale - 0.5
        return replace(self, size=size, centre=centre, pixel_from_sensor=scale[:, None] * self.pixel_from_sensor)

    def zoomed(self, factor: float | Tensor, shift: tuple[float, float] | Tensor = (0.0, 0.0)) -> Self:
        """The image enlarged about the principal point, then moved by `shift` pixels, in the same frame."""
        factor, shift = (
            torch.as_tensor(v, dtype=self.centre.dtype, device=self.centre.device) for v in (factor, shift)
        )
        return replace(
            self, centre=self.centre + shift, pixel_from_sensor=self.pixel_from_sensor * factor[..., None, None]
        )

    def central_square(self) -> Self:
        width, height = self.size
        side = min(self.size)
        return self.cropped((width - side) // 2, (height - side) // 2, (side, side))

    def mirrored(self, where: Bool[Tensor, "*batch"] | bool = True) -> Self:
        """The camera of the image flipped left to right, which shows the world with x negated."""
        across = torch.as_tensor(where, device=self.centre.device)[..., None] * self.centre.new_tensor([1, 0])
        flip = 1 - 2 * across
        matrix = flip[..., None] * self.pixel_from_sensor * flip[..., None, :]
        return replace(self, centre=self.centre * flip + across * (self.size[0] - 1), pixel_from_sensor=matrix)

    def rolled(self, angle: float) -> Self:
        """The same image, with the camera's frame turned about its axis: points become `roll(angle) @ p`."""
        turn = roll(angle).to(self.pixel_from_sensor)[:2, :2]
        return replace(self, pixel_from_sensor=self.pixel_from_sensor @ turn.T)

    def without_skew(self) -> Self:
        return replace(self, pixel_from_sensor=torch.diag_embed(self.pixel_from_sensor.diagonal(0, -2, -1)))

    def within_circle(self) -> Self:
        """The field cut to a circle about the axis, as wide as the short side of the image."""
        rim = self._angle_at(min(self.size) / 2 / self._scale())
        return replace(self, max_angle=torch.minimum(self.max_angle, rim))

    def centred(self, side: int) -> Self:
        """The camera of a square image that just holds `within_circle`.

        Mirroring or turning such an image leaves its camera unchanged.
        """
        scale = self._scale() * side / min(self.size)
        matrix = torch.diag_embed(torch.stack([scale, scale], -1))
        centre = torch.full_like(self.centre, (side - 1) / 2)
        return replace(self.within_circle(), size=(side, side), centre=centre, pixel_from_sensor=matrix)

    def focal(self) -> Float[Tensor, "*batch"]:
        """Pixels per radian on the axis."""
        return self._scale() * self._radius(self.lens, torch.full_like(self.max_angle, 0.1)) / 0.1

    def same_lens(self, other: Camera, tolerance: float = 0.01) -> bool:
        """Whether the central squares look alike, wherever the principal points lie."""
        if type(self) is not type(other) or not torch.equal(self.lens, other.lens):
            return False
        ours, theirs = (camera.pixel_from_sensor / min(camera.size) for camera in (self, other))
        return bool((ours - theirs).abs().max() <= tolerance * ours.abs().max())

    def to(self, device: torch.device | str) -> Self:
        return type(self)(self.size, *(tensor.to(device) for tensor in self._tensors().values()))

    def fingerprint(self) -> bytes:
        """Equal for equal cameras; a key for caches."""
        values = torch.cat([tensor.flatten() for tensor in self._tensors().values()])
        return f"{type(self).__name__}{self.size}".encode() + values.numpy(force=True).tobytes()

    @staticmethod
    def stack(cameras: Sequence[Camera]) -> Camera:
        """One batched camera from cameras of one class and size."""
        first = cameras[0]
        if any(type(other) is not type(first) or other.size != first.size for other in cameras):
            raise ValueError("Only cameras of one class and image size stack")
        stacked = {name: torch.stack([getattr(other, name) for other in cameras]) for name in first._tensors()}
        return type(first)(first.size, **stacked)

    def _angle_at(self, radius: Tensor) -> Tensor:
        return self._angle(self._aligned(self.lens, radius[..., None]), radius)

    def _all_rays(self) -> Tensor:
        steps = [torch.arange(n, dtype=torch.float32, device=self.centre.device) for n in self.size]
        pixels = torch.stack(torch.meshgrid(*steps, indexing="xy"), -1)
        return self.rays(pixels.expand(*self.max_angle.shape, -1, -1, -1))

    def _scale(self) -> Tensor:
        return torch.linalg.det(self.pixel_from_sensor).abs().sqrt()

    def _tensors(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in ("centre", "pixel_from_sensor", "lens", "max_angle")}

    def _aligned(self, parameter: Tensor, vectors: Tensor) -> Tensor:
        """Put singleton dimensions after the batch, so that `parameter` broadcasts over `vectors`."""
        batch = self.max_angle.shape
        padding = (1,) * (vectors.ndim - 1 - len(batch))
        return parameter.to(vectors).reshape(batch + padding + parameter.shape[len(batch) :])


class EquisolidCamera(Camera):
    """radius = 2·f·sin(angle / 2), as in Blender's fisheye."""

    @classmethod
    def create(cls, size: Size, focal: float, field_of_view: float = 180.0) -> Self:
        """A centred camera; `focal` is in pixels and `field_of_view` in degrees."""
        centre = [(size[0] - 1) / 2, (size[1] - 1) / 2]
        return cls(size, *as_doubles(centre, [[focal, 0], [0, focal]], [], math.radians(field_of_view / 2)))

    @staticmethod
    def _radius(lens: Tensor, angle: Tensor) -> Tensor:
        return 2 * (angle / 2).sin()

    @staticmethod
    def _angle(lens: Tensor, radius: Tensor) -> Tensor:
        return 2 * (radius / 2).clamp(max=1 - 1e-6).asin()


class FoveatedCamera(Camera):
    """radius = f·asinh(angle / fovea): even within the fovea, and ever coarser beyond it. No real lens is like this."""

    @classmethod
    def create(cls, side: int, fovea: float, max_angle: float) -> Self:
        """A square image that just holds the field. Angles are in radians."""
        focal, middle = side / 2 / math.asinh(max_angle / fovea), (side - 1) / 2
        return cls((side, side), *as_doubles([middle, middle], [[focal, 0], [0, focal]], [fovea], max_angle))

    @staticmethod
    def _radius(lens: Tensor, angle: Tensor) -> Tensor:
        return (angle / lens[..., 0]).asinh()

    @staticmethod
    def _angle(lens: Tensor, radius: Tensor) -> Tensor:
        return (lens[..., 0] * radius.sinh()).clamp(max=math.pi - 1e-3)


class PinholeCamera(Camera):
    """radius = f·tan(angle)."""

    @classmethod
    def create(cls, size: Size, focal: tuple[float, float], centre: tuple[float, float]) -> Self:
        return cls(size, *as_doubles(centre, [[focal[0], 0], [0, focal[1]]], [], math.radians(89)))

    @staticmethod
    def _radius(lens: Tensor, angle: Tensor) -> Tensor:
        return angle.clamp(max=math.radians(89.9)).tan()

    @staticmethod
    def _angle(lens: Tensor, radius: Tensor) -> Tensor:
        return radius.atan()


@cached(LRUCache(2**24, Tensor.numel), lambda camera: (camera.fingerprint(), camera.centre.device), Lock())
def _remembered_rays(camera: Camera) -> Tensor:
    return camera._all_rays()


def roll(angle: float) -> Float[Tensor, "3 3"]:
    """A turn about the optical axis, from x towards y: clockwise in the image."""
    cos, sin = math.cos(angle), math.sin(angle)
    return torch.tensor([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]], dtype=torch.float64)


def as_doubles(*values: object) -> list[Tensor]:
    return [torch.tensor(value, dtype=torch.float64) for value in values]


def _floating(vectors: Tensor) -> Tensor:
    """At least float32: lens polynomials overflow in half precision."""
    vectors = torch.as_tensor(vectors)
    return vectors.to(torch.promote_types(vectors.dtype, torch.float32))


def _polar(points: Tensor) -> tuple[Tensor, Tensor]:
    off_axis = (points[..., :2].square().sum(-1) + TINY).sqrt()
    return off_axis, torch.atan2(off_axis, points[..., 2])


def _inverse(matrix: Tensor) -> Tensor:
    # Written out because ONNX has no matrix inverse.
    a, b, c, d = matrix.reshape(*matrix.shape[:-2], 4).unbind(-1)
    return (torch.stack([d, -b, -c, a], -1) / (a * d - b * c)[..., None]).reshape(matrix.shape)


def _apply(matrix: Tensor, vectors: Tensor) -> Tensor:
    # Written out because autocast would run a matmul in half precision.
    return matrix[..., 0] * vectors[..., :1] + matrix[..., 1] * vectors[..., 1:]
