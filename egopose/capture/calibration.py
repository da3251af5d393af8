"""From footage to a calibration, with a report of how far it can be trusted."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import cv2
import numpy as np

from egopose.capture.boards import Board, BoardView
from egopose.capture.lens_fitting import LensFit, fit_lens, rough_lens
from egopose.concurrency import prefetched
from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.fisheye import FisheyeCamera
from egopose.geometry.image_circle import find_image_circle
from egopose.geometry.resampling import image_size
from egopose.io.footage import Footage
from egopose.io.images import Rgb
from egopose.terminal import progress, say

MAX_FRAMES = 300
"""Of longer footage, this many are searched, evenly spread."""
CIRCLE_FRAMES = 30


@dataclass(frozen=True)
class Calibration:
    camera: FisheyeCamera
    report: dict[str, Any]
    picture: Rgb
    """Every corner, green where the fit is good and red where it is a pixel off; or the image circle."""


def calibrate(footage: Footage, board: Board) -> Calibration:
    views: list[BoardView] = []
    searched = 0
    found = prefetched(lambda image: (image, board.find(image)), _frames(footage, MAX_FRAMES))
    with _until_stopped(footage):
        for image, view in progress(found, "Finding the board"):
            searched, last = searched + 1, image
            views += [view] if view else []
    if not searched:  # stopped before the first frame
        raise KeyboardInterrupt
    fit = fit_lens(views, image_size(last))
    report = {
        "frames_searched": searched,
        "frames_with_board": len(views),
        "views_used": len(fit.views),
        "views_rejected": fit.rejected_views,
        "rms_error_px": round(fit.rms, 3),
        "largest_error_px": round(float(np.concatenate(fit.errors).max()), 3),
        "field_covered_degrees": round(fit.widest_field(), 1),
        "coverage_by_ring": fit.coverage(),
    }
    return Calibration(fit.camera, report, _draw_corners(last, fit))


def calibrate_roughly(footage: Footage, field_of_view: float) -> Calibration:
    """The brightest value of each pixel over the footage shows the circle best."""
    frames = _frames(footage, CIRCLE_FRAMES)
    brightest = next(frames).copy()
    with _until_stopped(footage):
        for image in frames:
            np.maximum(brightest, image, out=brightest)
    circle = find_image_circle(brightest)
    if circle is None:
        raise EgoposeError(f"{footage.name} shows no clear image circle; film a bright room, or use a board.")
    cv2.circle(
        brightest, np.rint(circle.centre).astype(int).tolist(), round(circle.radius), (0, 255, 0), 2, cv2.LINE_AA
    )
    report = {"assumed_field_degrees": field_of_view, "circle_radius_px": round(circle.radius, 1)}
    return Calibration(rough_lens(image_size(brightest), circle, field_of_view), report, brightest)


def _until_stopped(footage: Footage) -> AbstractContextManager[None]:
    """For a live camera, Ctrl-C is the normal end."""
    return nullcontext() if footage.repeatable else suppress(KeyboardInterrupt)


def _frames(footage: Footage, limit: int) -> Iterator[Rgb]:
    """At least one, and all of one size. A live camera gives every fifth frame."""
    length = footage.length or (sum(1 for _ in footage) if footage.repeatable else 5 * limit)
    size = None
    for shot in islice(footage, 0, length, max(1, -(-length // limit))):
        try:
            image = shot.read()
        except UnreadableFile as error:
            say(f"Skipping a frame: {error}")
            continue
        if footage.wanted_size not in (None, image_size(image)):
            raise EgoposeError(
                "{} gives {}×{}, not the size asked for; choose one that it has.".format(
                    footage.name, *image_size(image)
                )
            )
        if (size := size or image_size(image)) != image_size(image):
            raise EgoposeError(
                "{} is {}×{} and the frames before it {}×{}; use one size.".format(shot.name, *image_size(image), *size)
            )
        yield image
    if size is None:
        raise EgoposeError(f"{footage.name} has no frame that can be read.")


def _draw_corners(image: Rgb, fit: LensFit) -> Rgb:
    picture = image // 3
    for corner, error in zip(
        fit.corners().round().astype(int).tolist(), np.concatenate(fit.errors).clip(0, 1), strict=True
    ):
        cv2.circle(picture, corner, max(2, len(image) // 300), (255 * error, 255 * (1 - error), 40), -1, cv2.LINE_AA)
    return picture
