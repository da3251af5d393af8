"""Turning frames and their maps into what a model looks at, and back."""

import math
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache, cached

from egopose.errors import EgoposeError
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.camera import Camera, FoveatedCamera, Size
from egopose.geometry.resampling import Resampling, by_cameras, resample
from egopose.io.images import Rgb
from egopose.models.card import Architecture, Fit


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


def _central_square(image: np.ndarray) -> np.ndarray:
    side = min(image.shape[:2])
    top, left = ((length - side) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


@dataclass(frozen=True)
class Framer:
    """From one camera's frames to a network's input: crop, resize in steps, then change the lens."""

    crops: bool
    resizes: tuple[tuple[Size, int], ...]
    """Sizes, each with OpenCV's interpolation flag."""
    resampling: Resampling | None = None
    oversamples: bool = False
    """The resampling gives twice the size, to be halved: the rim of a foveated view would otherwise alias."""

    @staticmethod
    @cached(LRUCache(16), by_cameras, Lock())
    def between(source: Camera, target: Camera) -> Framer:
        # Cropping makes a frame and its central square the same input, but must not cost real field.
        coarse = target.resized((48, 48))
        whole, square = ((~Resampling.between(view, coarse).unseen).sum() for view in (source, source.central_square()))
        crops = bool(square >= 0.93 * whole)
        source = source.central_square() if crops else source
        scale = min(1.0, float(target.focal() / source.focal()))
        (width, height), size = (
            source.size,
            (max(1, round(source.size[0] * scale)), max(1, round(source.size[1] * scale))),
        )
        sizes = []
        # Halving is several times faster than other ratios, so it goes first.
        while width >= 2 * size[0] and not (width % 2 or height % 2):
            width, height = width // 2, height // 2
            sizes.append((width, height))
        if oversamples := isinstance(target, FoveatedCamera):
            target = target.resized((2 * target.size[0], 2 * target.size[1]))
            size = (width, height) if width < 2 * size[0] else size
        steps = tuple((step, cv2.INTER_AREA) for step in [*sizes, *[size] * (size != (width, height))])
        return Framer(crops, steps, Resampling.between(source.resized(size), target), oversamples)

    def __call__(self, image: Rgb) -> Rgb:
        image = _central_square(image) if self.crops else image
        for size, method in self.resizes:
            image = cv2.resize(image, size, interpolation=method)
        image = self.resampling(image, smooth=True) if self.resampling else image
        return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) if self.oversamples else image

    def axis_matrix(self, axis: int, frame: Size) -> np.ndarray:
        """The crop and the resizes along x (0) or y (1), as a matrix."""
        margin = (frame[axis] - min(frame)) // 2 * self.crops
        matrix = np.eye(min(frame) if self.crops else frame[axis], frame[axis], margin, np.float32)
        for size, method in self.resizes:
            matrix = cv2.resize(matrix, (frame[axis], size[axis]), interpolation=method).astype(np.float32)
        return matrix


@dataclass(frozen=True)
class Framing:
    fit: Fit
    lens: Camera
    ignore_affine: bool = False
    fovea: float | None = None

    @staticmethod
    def of(architecture: Architecture, camera: Camera) -> Framing:
        lens = CALIBRATIONS[architecture.lens] if architecture.lens else camera
        return Framing(architecture.fit, lens, architecture.ignore_affine, architecture.fovea)

    def remaps(self, source: Camera) -> bool:
        """A model that crops does so only with its own lens. Other lenses are first turned into that one."""
        return self.fit == "lens" or (self.fit == "central_square" and not self.lens.same_lens(source))

    def camera(self, source: Camera, size: Size) -> Camera:
        if self.fit == "lens":
            return _view_through(self.lens, self.fovea, size)
        source = self.lens if self.remaps(source) else source
        source = source.without_skew() if self.ignore_affine else source
        return (source if self.fit == "whole" else source.central_square()).resized(size)

    def framer(self, source: Camera, size: Size, via: int | None = None) -> Framer:
        if self.remaps(source):
            return Framer.between(source, self.camera(source, size))
        if self.fit == "whole":
            return Framer(False, ((size, cv2.INTER_AREA),))
        return Framer(True, tuple((step, cv2.INTER_LINEAR) for step in (((via, via), size) if via else (size,))))

    def seen(self, source: Camera, size: Size, margin: int = 0) -> np.ndarray:
        """Which pixels of the framed view show part of the frame, or lie within `margin` of one that does."""
        white = self.framer(source, size)(np.full(source.size[::-1], 255, np.uint8))
        return cv2.dilate(white, np.ones((2 * margin + 1,) * 2, np.uint8)) > 127

    def map(self, values: np.ndarray, map_camera: Camera, source: Camera, size: Size, outside: int = 0) -> np.ndarray:
        """Frame a mask or depth map that spans the image of `map_camera`, to go with a frame from `source`."""
        if self.remaps(source) or not _same_square(map_camera, source):
            return resample(values, map_camera, self.camera(source, size), outside=outside)
        values = values if self.fit == "whole" else _central_square(values)
        stored = values.view(np.uint8) if values.dtype == bool else values
        return cv2.resize(stored, size, interpolation=cv2.INTER_NEAREST_EXACT).view(values.dtype)


@lru_cache(16)
def _view_through(lens: Camera, fovea: float | None, size: Size) -> Camera:
    view = lens.centred(size[0])
    return (FoveatedCamera.create(size[0], math.radians(fovea), float(view.max_angle)) if fovea else view).resized(size)


def _same_square(first: Camera, second: Camera) -> bool:
    centres = [camera.central_square().resized((1000, 1000)).centre for camera in (first, second)]
    return first.same_lens(second) and bool((centres[0] - centres[1]).norm() < 0.5)
