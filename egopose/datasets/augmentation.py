"""Random changes to a sample that keep its camera, joints and maps true to its image."""

import math
from dataclasses import replace

import cv2
import numpy as np
from pydantic import Field

from egopose.datasets.sample import UNLABELLED, Sample
from egopose.geometry.camera import Camera
from egopose.geometry.skeleton import MIRRORED
from egopose.io.images import Rgb
from egopose.io.records import Record
from egopose.models.framing import image_size

# LIP numbers its left and right arms, legs and shoes 14 to 19, in pairs.
_MIRRORED_PARTS = np.arange(256, dtype=np.uint8)
_MIRRORED_PARTS[14:20] ^= 1
_GREY = np.tile([0.299, 0.587, 0.114], (3, 1))


class Augmentation(Record):
    mirror: bool = True
    rotation: float = Field(0.0, ge=0, le=180)
    """Degrees either way, about the optical axis."""
    zoom: tuple[float, float] = (1.0, 1.0)
    shift: float = Field(0.0, ge=0, le=1)
    """As a share of the image's size."""
    colour: float = Field(0.0, ge=0, lt=1)
    """How far brightness, contrast and saturation may stray from 1."""

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        mirror = self.mirror and rng.random() < 0.5
        angle = math.radians(rng.uniform(-self.rotation, self.rotation))
        shift = rng.uniform(-self.shift, self.shift, 2) * sample.camera.size
        sample = move(sample, mirror, angle, rng.uniform(*self.zoom), (shift[0], shift[1]))
        return replace(sample, image=self._recolour(sample.image, rng)) if self.colour else sample

    def _recolour(self, image: Rgb, rng: np.random.Generator) -> Rgb:
        brightness, contrast, saturation = rng.uniform(1 - self.colour, 1 + self.colour, 3)
        tint = rng.normal(1, self.colour / 8, (3, 1))
        matrix = brightness * contrast * tint * (saturation * np.eye(3) + (1 - saturation) * _GREY)
        return cv2.transform(image, np.c_[matrix, np.full(3, (1 - contrast) * image[::8, ::8].mean())])


def move(sample: Sample, mirror: bool, angle: float, zoom: float, shift: tuple[float, float]) -> Sample:
    """Mirror the world, turn it about the optical axis, then zoom and shift the image."""
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    change = np.eye(3)
    change[:2, :2] = turn * (-1 if mirror else 1, 1)
    camera = (sample.camera.mirrored() if mirror else sample.camera).zoomed(zoom, shift)
    new_from_old = _pixel_from_sensor(camera) @ change @ np.linalg.inv(_pixel_from_sensor(sample.camera))

    def warp(values: np.ndarray, method: int = cv2.INTER_NEAREST, outside: int = 0) -> np.ndarray:
        x, y = np.divide(image_size(values), camera.size)
        map_from_image = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        matrix = map_from_image @ new_from_old @ np.linalg.inv(map_from_image)
        return cv2.warpAffine(values, matrix[:2], image_size(values), flags=method, borderValue=(outside,) * 3)

    joints, mask = sample.joints, sample.mask
    if joints is not None:
        joints = ((joints[list(MIRRORED)] if mirror else joints) @ change.T).astype(np.float32)
    if mask is not None:
        mask = warp(cv2.LUT(mask, _MIRRORED_PARTS) if mirror else mask, outside=UNLABELLED)
    with_body, scene = (
        None if depth is None else warp(depth) for depth in (sample.depth_with_body, sample.scene_depth)
    )
    image = warp(sample.image, cv2.INTER_LINEAR)
    return replace(
        sample,
        image=image,
        camera=camera,
        joints=joints,
        mask=mask,
        depth_with_body=with_body,
        scene_depth=scene,
        floor=None if sample.floor is None else (change @ sample.floor).astype(np.float32),
    )


def _pixel_from_sensor(camera: Camera) -> np.ndarray:
    matrix = np.eye(3)
    matrix[:2, :2], matrix[:2, 2] = camera.pixel_from_sensor.numpy(), camera.centre.numpy()
    return matrix
