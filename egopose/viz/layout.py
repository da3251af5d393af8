"""Arranging pictures."""

from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor

from egopose.io.images import Rgb

Array = np.ndarray | Tensor


def as_array(values: Array) -> np.ndarray:
    return values.numpy(force=True) if isinstance(values, Tensor) else values


def scaled_to(picture: Rgb, height: int) -> Rgb:
    method = cv2.INTER_AREA if len(picture) > height else cv2.INTER_LINEAR
    return cv2.resize(picture, (round(picture.shape[1] * height / len(picture)), height), interpolation=method)


def captioned(picture: Rgb, text: str) -> Rgb:
    picture = picture.copy()
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
    picture[: height + 10, : width + 10] //= 3
    cv2.putText(picture, text, (5, height + 3), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
    return picture


def tile(rows: Sequence[Sequence[Rgb]], height: int) -> Rgb:
    """Every picture at one height; short rows are padded with black."""
    rows = [[scaled_to(picture, height) for picture in row] for row in rows]
    widths = [sum(picture.shape[1] for picture in row) for row in rows]
    strips = np.zeros((len(rows), height, max(widths), 3), np.uint8)
    for row, width, strip in zip(rows, widths, strips, strict=True):
        np.concatenate(row, 1, out=strip[:, :width])
    return strips.reshape(-1, max(widths), 3)
