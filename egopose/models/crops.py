"""A person's box as a camera of its own, turned to look at them. So a pose looks alike anywhere in the frame."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from jaxtyping import Float

from egopose.geometry.camera import Camera, PinholeCamera
from egopose.geometry.distorted import camera_matrix
from egopose.geometry.resampling import image_size
from egopose.geometry.rigid import looking_along
from egopose.io.images import Rgb

CROP_SIDE = 256


@dataclass(frozen=True)
class Crop:
    source: Camera
    camera: PinholeCamera
    source_from_crop: Float[np.ndarray, "3 3"]

    @staticmethod
    def around(source: Camera, box: tuple[float, float, float]) -> Crop:
        """`source` is a pinhole camera, and `box` a square's centre and side in its pixels."""
        u, v, side = box
        forward, below = source.rays(torch.tensor([[u, v], [u, v + side / 2]], dtype=torch.float64)).numpy()
        focal = CROP_SIDE / 2 * (forward @ below) / np.linalg.norm(np.cross(forward, below))
        camera = PinholeCamera.create((CROP_SIDE,) * 2, (focal,) * 2, ((CROP_SIDE - 1) / 2,) * 2)
        return Crop(source, camera, looking_along(forward, np.array([0.0, 1, 0])))

    def __call__(self, image: Rgb) -> Rgb:
        while self.source.resized(image_size(image)).focal() > 1.5 * self.camera.focal() and min(image.shape[:2]) > 8:
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        source, crop = (np.array(camera_matrix(c)) for c in (self.source.resized(image_size(image)), self.camera))
        homography = source @ self.source_from_crop @ np.linalg.inv(crop)
        return cv2.warpPerspective(image, homography, self.camera.size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
