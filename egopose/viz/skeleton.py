"""The skeleton over an image: the wearer's right is orange and their left blue."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from egopose.bodies.skeleton import BODY_JOINTS, BODY_PARENTS
from egopose.geometry.camera import Camera
from egopose.geometry.skeleton import JOINT_NAMES, PARENTS
from egopose.io.images import Rgb
from egopose.viz.layout import Array, as_array

BONES = (*((PARENTS[joint], joint) for joint in range(1, len(PARENTS))), (7, 11))
_COLOURS = {"right": (255, 150, 30), "left": (50, 180, 255)}
_FRACTION_BITS = 3


def joint_colour(joint: int, names: Sequence[str] = JOINT_NAMES) -> tuple[int, int, int]:
    return _COLOURS.get(names[joint].partition("_")[0], (255, 255, 255))


def draw_skeleton(image: Array, pixels: Array, bones: Array | None = None) -> Rgb:
    """Bones are straight, unless `bones` gives a run of pixels for each."""
    pixels = as_array(pixels)
    lines = pixels[np.array(BONES)] if bones is None else as_array(bones)
    return _draw(image, pixels, zip((joint for _, joint in BONES), lines, strict=True), JOINT_NAMES)


def draw_body(image: Array, pixels: Array) -> Rgb:
    """The body models' 22 joints."""
    pixels = as_array(pixels)
    lines = ((joint, pixels[[parent, joint]]) for joint, parent in enumerate(BODY_PARENTS) if joint)
    return _draw(image, pixels, lines, BODY_JOINTS)


def _draw(image: Array, pixels: np.ndarray, lines: Iterable[tuple[int, np.ndarray]], names: Sequence[str]) -> Rgb:
    picture = as_array(image).copy()
    thickness, style = max(1, round(len(picture) / 250)), (cv2.LINE_AA, _FRACTION_BITS)

    def fixed(values: np.ndarray) -> np.ndarray:
        return (values.clip(-1e5, 1e5) * 2**_FRACTION_BITS).round().astype(np.int32)

    for joint, line in lines:
        cv2.polylines(picture, [fixed(line)], False, joint_colour(joint, names), thickness, *style)
    for joint, centre in enumerate(fixed(pixels).tolist()):
        cv2.circle(picture, centre, (thickness + 1) << _FRACTION_BITS, joint_colour(joint, names), -1, *style)
    return picture


def draw_pose(image: Array, joints: Float[Tensor, "15 3"], camera: Camera) -> Rgb:
    """Project a pose onto the camera's image, with bones that curve as the lens bends them."""
    ends = joints[torch.tensor(BONES)]
    along = torch.lerp(ends[:, :1], ends[:, 1:], torch.linspace(0, 1, 8)[:, None])
    camera = camera.resized((image.shape[1], image.shape[0]))
    return draw_skeleton(image, camera.project(joints), camera.project(along))
