"""Refusing a calibration that plainly belongs to another camera. It would move every joint, and show no sign."""

import math

import torch

from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera
from egopose.geometry.image_circle import find_image_circle
from egopose.io.images import Rgb

MAX_OFFSET = 0.055
"""Between the image circle's centre and the principal point, as a share of the circle's radius."""
FIELDS_OF_VIEW = (110, 280)
_REMEDY = "give this camera's calibration, which `egopose calibrate` makes, or turn the lens check off."


def check_lens(image: Rgb, camera: Camera, subject: object = "The image") -> bool:
    """Whether the image showed a circle to compare. `camera` is that of this image."""
    circle = find_image_circle(image)
    if circle is None:
        return False
    (found_u, found_v), (u, v) = circle.centre, camera.centre.tolist()
    if math.hypot(found_u - u, found_v - v) > MAX_OFFSET * circle.radius:
        raise EgoposeError(
            f"{subject} does not fit the calibration: its image circle is centred at ({found_u:.0f}, {found_v:.0f}) "
            f"and the calibration's at ({u:.0f}, {v:.0f}). If it is mirrored, undo that; else {_REMEDY}"
        )
    field = 2 * math.degrees(camera.rays(camera.centre + torch.tensor([circle.radius, 0]))[2].acos())
    if not FIELDS_OF_VIEW[0] < field < FIELDS_OF_VIEW[1]:
        raise EgoposeError(
            f"{subject} does not fit the calibration, by which its image circle would span {field:.0f}°; {_REMEDY}"
        )
    return True
