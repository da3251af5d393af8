"""Masks and depth maps in colour."""

import math

import cv2
import numpy as np

from egopose.io.images import Rgb
from egopose.viz.layout import Array, as_array

DEPTH_RANGE = (0.3, 5.0)
MASK_COLOUR = (255, 60, 130)


def colour_depth(depth: Array) -> Rgb:
    """Red is near and blue far, on one logarithmic scale for all pictures. Unknown depth is black."""
    depth, (near, far) = as_array(depth), DEPTH_RANGE
    nearness = np.log(far / depth.clip(near, far)) / math.log(far / near)
    colours = cv2.cvtColor(cv2.applyColorMap((255 * nearness).astype(np.uint8), cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    return cv2.copyTo(colours, (depth > 0).view(np.uint8))


def tint_mask(image: Array, mask: Array) -> Rgb:
    image = as_array(image)
    weight = 0.55 * cv2.resize(as_array(mask).astype(np.float32), image.shape[1::-1])
    colour = cv2.repeat(np.array([[MASK_COLOUR]], np.uint8), *image.shape[:2])
    return cv2.blendLinear(image, colour, 1 - weight, weight)
