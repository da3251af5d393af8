"""What a small camera does to light: vignetting, exposure, blur and noise."""

import cv2
import numpy as np
from jaxtyping import Float32

from egopose.geometry.camera import Camera, PinholeCamera
from egopose.io.images import Rgb


class Sensor:
    def __init__(self, rng: np.random.Generator, camera: Camera) -> None:
        width, height = camera.size
        half = min(camera.size) / 2
        # An ordinary lens throws its circle well past the corners.
        reach = np.hypot(width, height) if isinstance(camera, PinholeCamera) else half
        # The image circle is never quite about the principal point.
        u, v = camera.centre.numpy() + rng.normal(0, 0.015 * half, 2)
        radius = np.hypot(np.arange(width) - u, np.arange(height)[:, None] - v) / reach
        edge = np.clip((rng.uniform(0.94, 1.05) - radius) / rng.uniform(0.02, 0.16), 0, 1) ** 2
        falloff = (1 - rng.uniform(0, 0.75) * radius**2).clip(0)
        self.response = ((edge * falloff)[..., None] * rng.normal(1, 0.06, 3)).astype(np.float32)
        self.brightness = rng.uniform(0.08, 0.36)
        self.softness = rng.uniform(0.3, 0.6) * half / 128
        self.shake = rng.exponential(0.35) * half / 128
        self.noise = rng.uniform(0, 4)
        black, gamma = rng.uniform(0, 26), rng.uniform(1.4, 2.4)
        self.curve = (black + (255 - black) * (np.arange(256) / 255) ** (2 / gamma)).astype(np.uint8)
        self.jpeg_quality = int(rng.integers(80, 96))

    def capture(self, rng: np.random.Generator, radiance: Float32[np.ndarray, "height width 3"]) -> Rgb:
        light = cv2.filter2D(radiance * self.response, -1, self._blur_kernel(rng))
        level = radiance[::4, ::4][radiance[::4, ::4] > 0].mean()
        gain = min(self.brightness / level, 8.0) * rng.uniform(0.9, 1.1)
        image = cv2.LUT(cv2.convertScaleAbs(cv2.sqrt(light), alpha=255 * gain**0.5), self.curve)
        grain = np.frombuffer(rng.bytes(image.size), np.uint8).reshape(image.shape)
        strength = self.noise / 74  # the deviation of uniform bytes
        return cv2.addWeighted(image, 1, grain, strength, -127.5 * strength)

    def _blur_kernel(self, rng: np.random.Generator) -> Float32[np.ndarray, "5 5"]:
        """The lens's softness, drawn out along the direction in which the head moved."""
        smear = rng.normal(0, self.shake, 2).clip(-1.5, 1.5)
        precision = np.linalg.inv(np.eye(2) * self.softness**2 + np.outer(smear, smear))
        offsets = np.moveaxis(np.mgrid[-2:3, -2:3], 0, -1)
        kernel = np.exp(-0.5 * np.einsum("...i,ij,...j", offsets, precision, offsets))
        return (kernel / kernel.sum()).astype(np.float32)
