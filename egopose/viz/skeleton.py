"""The skeleton over an image: the wearer's right is orange and their left blue."""

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from egopose.geometry.camera import Camera
from egopose.geometry.skeleton import JOINT_NAMES, PARENTS
from egopose.io.images import Rgb
from egopose.viz.layout import Array, as_array

BONES = (*((PARENTS[joint], joint) for joint in range(1, len(PARENTS))), (7, 11))
_COLOURS = {"right": (255, 150, 30), "left": (50, 180, 255), "neck": (255, 255, 255)}
_FRACTION_BITS = 3


def joint_colour(joint: int) -> tuple[int, int, int]:
    return _COLOURS[JOINT_NAMES[joint].partition("_")[0]]


def draw_skeleton(image: Array, pixels: Array, bones: Array | None = None) -> Rgb:
    """Bones are straight, unless `bones` gives a run of pixels for each."""
    picture, pixels = as_array(image).copy(), as_array(pixels)
    thickness = max(1, round(len(picture) / 250))

    def fixed(values: np.ndarray) -> np.ndarray:
        return (values.clip(-1e5, 1e5) * 2**_FRACTION_BITS).round().astype(np.int32)

    for (_, joint), line in zip(BONES, pixels[np.array(BONES)] if bones is None else as_array(bones), strict=True):
        cv2.polylines(picture, [fixed(line)], False, joint_colour(joint), thickness, cv2.LINE_AA, _FRACTION_BITS)
    for joint, centre in enumerate(fixed(pixels).tolist()):
        cv2.circle(
            picture, centre, (thickness + 1) << _FRACTION_BITS, joint_colour(joint), -1, cv2.LINE_AA, _FRACTION_BITS
        )
    return picture


def draw_pose(image: Array, joints: Float[Tensor, "15 3"], camera: Camera) -> Rgb:
    """Project a pose onto the camera's image, with bones that curve as the lens bends them."""
    ends = joints[torch.tensor(BONES)]
    along = torch.lerp(ends[:, :1], ends[:, 1:], torch.linspace(0, 1, 8)[:, None])
    camera = camera.resized((image.shape[1], image.shape[0]))
    return draw_skeleton(image, camera.project(joints), camera.project(along))
