"""Random changes to a sample that keep its camera, joints and maps true to its image."""

import math
from dataclasses import replace

import cv2
import numpy as np
import torch
from pydantic import Field

from egopose.bodies.skeleton import indices
from egopose.datasets.sample import UNLABELLED, Sample
from egopose.geometry.camera import Camera, roll
from egopose.geometry.skeleton import MIRRORED
from egopose.io.images import Rgb
from egopose.io.records import Record
from egopose.models.framing import image_size

# LIP numbers its left and right arms, legs and shoes 14 to 19, in pairs.
_MIRRORED_PARTS = np.arange(256, dtype=np.uint8)
_MIRRORED_PARTS[14:20] ^= 1
_GREY = np.tile([0.299, 0.587, 0.114], (3, 1))
_HEAD_AND_ARMS = indices("head", "neck", "left_shoulder", "right_shoulder", "left_elbow", "right_elbow")
_UPPER_BODY = _HEAD_AND_ARMS + indices("left_wrist", "right_wrist", "left_hip", "right_hip")
_LONGEST_SMEAR = 0.08  # of the image's height


class Augmentation(Record):
    mirror: bool = True
    rotation: float = Field(0.0, ge=0, le=180)
    """Degrees either way, about the optical axis."""
    zoom: tuple[float, float] = (1.0, 1.0)
    shift: float = Field(0.0, ge=0, le=1)
    """As a share of the image's size."""
    colour: float = Field(0.0, ge=0, lt=1)
    """How far brightness, contrast and saturation may stray from 1."""
    extreme_crops: float = Field(0.0, ge=0, le=1)
    """The share of crops of another person that close in on their upper body, or on their head and arms."""
    motion_blur: float = Field(0.0, ge=0, le=1)
    """The share of images that are smeared along a line."""

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        mirror = self.mirror and rng.random() < 0.5
        angle = math.radians(rng.uniform(-self.rotation, self.rotation))
        shift = rng.uniform(-self.shift, self.shift, 2) * sample.camera.size
        sample = move(sample, mirror, angle, rng.uniform(*self.zoom), (shift[0], shift[1]))
        if self.extreme_crops and sample.body and rng.random() < self.extreme_crops:
            sample = _close_in(sample, _UPPER_BODY if rng.random() < 0.5 else _HEAD_AND_ARMS)
        if self.motion_blur and rng.random() < self.motion_blur:
            sample = replace(sample, image=_smear(sample.image, rng))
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
        body=sample.body and (sample.body.mirrored() if mirror else sample.body).turned(roll(angle).numpy()),
        floor=None if sample.floor is None else (change @ sample.floor).astype(np.float32),
    )


def _close_in(sample: Sample, joints: list[int]) -> Sample:
    assert sample.body
    camera, side = sample.camera, np.array(sample.camera.size)
    pixels = camera.project(torch.from_numpy(sample.body.joints[joints])).numpy().clip(0, side)
    zoom = float(np.clip(side.min() / (1.4 * np.ptp(pixels, axis=0).max() + 1), 1, 4))
    middle, centre = (pixels.min(0) + pixels.max(0)) / 2, camera.centre.numpy()
    right, down = (side - 1) / 2 - centre - zoom * (middle - centre)
    return move(sample, False, 0, zoom, (right, down))


def _smear(image: Rgb, rng: np.random.Generator) -> Rgb:
    angle, reach = rng.uniform(0, np.pi), max(1, round(rng.uniform(0, _LONGEST_SMEAR / 2) * len(image)))
    end = np.rint(reach * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    kernel = cv2.line(np.zeros((2 * reach + 1,) * 2, np.float32), (reach - end).tolist(), (reach + end).tolist(), (1,))
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def _pixel_from_sensor(camera: Camera) -> np.ndarray:
    matrix = np.eye(3)
    matrix[:2, :2], matrix[:2, 2] = camera.pixel_from_sensor.numpy(), camera.centre.numpy()
    return matrix
