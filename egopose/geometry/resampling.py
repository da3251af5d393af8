"""Images and maps from one camera's pixels to those of another at the same place."""

from dataclasses import dataclass
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache, cached

from egopose.geometry.camera import Camera, Size


def image_size(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def by_cameras(*cameras: Camera) -> tuple[bytes, ...]:
    return tuple(camera.fingerprint() for camera in cameras)


@cached(LRUCache(16), by_cameras, Lock())
def _source_pixels(source: Camera, target: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Where each target pixel lies in the source, and which ones lie nowhere."""
    rays = target.pixel_rays()
    pixels = source.project(rays)
    return pixels.numpy(), ~(target.sees(rays) & source.sees(rays) & source.contains(pixels)).numpy()


@dataclass(frozen=True)
class Resampling:
    """What one camera would see from the place of another. Ray distance is the same through every lens."""

    pixels: np.ndarray
    unseen: np.ndarray

    @staticmethod
    def between(source: Camera, target: Camera) -> Resampling:
        return Resampling(*_source_pixels(source, target))

    def __call__(self, image: np.ndarray, smooth: bool = False, outside: int = 0) -> np.ndarray:
        if image.dtype == bool:
            return self(image.view(np.uint8)).view(bool)
        method = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
        result = cv2.remap(image, self.pixels, None, method, borderMode=cv2.BORDER_REPLICATE)
        return cv2.copyTo(np.full_like(result, outside), self.unseen.view(np.uint8), result)


def resample(image: np.ndarray, source: Camera, target: Camera, smooth: bool = False, outside: int = 0) -> np.ndarray:
    """`image` spans the view of `source`, at any resolution."""
    return Resampling.between(source.resized(image_size(image)), target)(image, smooth, outside)


def resample_estimate(values: np.ndarray, source: Camera, target: Camera) -> np.ndarray:
    """A network's coarse mask or depth, interpolated. Zero depth is unknown, and stays out of its neighbours."""
    present = (values > 0) * np.float32(1)
    if values.dtype == bool:  # blurred, or its outline would keep the steps of its pixels
        return resample(cv2.GaussianBlur(present, (3, 3), 0), source, target, smooth=True) >= 0.5
    total, share = (resample(each, source, target, smooth=True) for each in (values, present))
    # Any known neighbour will do, which fills the steps by which a coarse map falls short of a round field.
    return np.divide(total, share, out=np.zeros_like(total), where=share > 0)
