"""Turning frames and their maps into what a model looks at, and back."""

from dataclasses import dataclass

import cv2
import numpy as np
from cachetools import LRUCache, cached

from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera, Size
from egopose.io.images import Rgb
from egopose.models.card import Architecture, Fit


def image_size(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def fit_camera(camera: Camera, size: Size, subject: object = "The image") -> Camera:
    """The camera of a frame that is the calibrated one, its central square, or a scaled copy of either."""
    for candidate in (camera, camera.central_square()):
        width, height = candidate.size
        if abs(size[0] * height - size[1] * width) < max(width, height):  # equal but for rounding
            return candidate.resized(size)
    raise EgoposeError(
        f"{subject} is {size[0]}×{size[1]} and the calibration is for {camera.size[0]}×{camera.size[1]}; give the "
        "whole frame, its central square or a scaled copy, or pass the camera that took it."
    )


@cached(LRUCache(32), key=lambda source, target: (source.fingerprint(), target.fingerprint()))
def _source_pixels(source: Camera, target: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Where each target pixel lies in the source, and which ones lie nowhere."""
    rays = target.pixel_rays()
    pixels = source.project(rays)
    return pixels.numpy(), ~(target.sees(rays) & source.sees(rays) & source.contains(pixels)).numpy()


def resample(
    image: np.ndarray, source: Camera, target: Camera, smooth: bool = False, outside: int = 0
) -> np.ndarray:
    """What `target` would see from the place of `source`. Ray distance is the same through every lens."""
    if image.dtype == bool:
        return resample(image.view(np.uint8), source, target).view(bool)
    pixels, unseen = _source_pixels(source.resized(image_size(image)), target)
    method = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
    result = cv2.remap(image, pixels, None, method, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    return cv2.copyTo(np.full_like(result, outside), unseen.view(np.uint8), result)


def _central_square(image: np.ndarray) -> np.ndarray:
    side = min(image.shape[:2])
    top, left = ((length - side) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


@dataclass(frozen=True)
class Framing:
    fit: Fit
    lens: Camera
    ignore_affine: bool = False

    @staticmethod
    def of(architecture: Architecture, lens: Camera) -> "Framing":
        return Framing(architecture.fit, lens, architecture.ignore_affine)

    def camera(self, source: Camera, size: Size) -> Camera:
        if self.fit == "lens":
            return self.lens.centred(size[0]).resized(size)
        source = source.without_skew() if self.ignore_affine else source
        return (source if self.fit == "whole" else source.central_square()).resized(size)

    def image(self, image: Rgb, source: Camera, size: Size, via: int | None = None) -> Rgb:
        if self.fit == "whole":
            return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        # Cropping first makes a frame and its central square the same input.
        square = _central_square(image)
        if self.fit == "central_square":
            return cv2.resize(cv2.resize(square, (via, via)) if via else square, size)
        if len(square) > size[1]:
            square = cv2.resize(square, size, interpolation=cv2.INTER_AREA)
        return resample(square, source.central_square(), self.camera(source, size), smooth=True)

    def map(
        self, values: np.ndarray, map_camera: Camera, source: Camera, size: Size, outside: int = 0
    ) -> np.ndarray:
        """Frame a mask or depth map that spans the image of `map_camera`, to go with a frame from `source`."""
        if self.fit == "lens" or map_camera.resized(source.size).fingerprint() != source.fingerprint():
            return resample(values, map_camera, self.camera(source, size), outside=outside)
        values = values if self.fit == "whole" else _central_square(values)
        stored = values.view(np.uint8) if values.dtype == bool else values
        return cv2.resize(stored, size, interpolation=cv2.INTER_NEAREST_EXACT).view(values.dtype)
