"""Predictions frame by frame, from files or a live camera."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched, chain, islice, starmap
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from egopose.concurrency import prefetched
from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.camera import Camera
from egopose.geometry.depth import clean_depth, depth_along
from egopose.geometry.skeleton import JOINT_COUNT
from egopose.inference.estimator import Estimator
from egopose.inference.loading import load
from egopose.inference.smoothing import CausalFilter
from egopose.io.files import MEBIBYTE
from egopose.io.footage import Shot, file_name, open_footage
from egopose.io.images import DepthMap, Rgb, read_exr, read_raw
from egopose.prediction import Frame, Prediction
from egopose.terminal import say

# Two batches of decoded frames are in memory at a time.
MAX_BATCH_BYTES = 50 * MEBIBYTE

Content = tuple[Rgb, DepthMap | None] | UnreadableFile


@dataclass(frozen=True)
class Result:
    name: str | int
    time: float | None
    frame: Frame
    prediction: Prediction

    def surface(self) -> np.ndarray:
        """The scene's distance along each joint's ray, or 0."""
        joints, maps = self.prediction.joints, self.prediction.maps
        if joints is None or maps.scene_depth is None:
            return np.zeros(JOINT_COUNT, np.float32)
        return depth_along(torch.from_numpy(maps.scene_depth)[None], maps.camera, joints[None])[0].numpy()


def stream(
    source: str | PathLike[str],
    estimator: Estimator | None = None,
    camera: Camera | None = None,
    *,
    body_height: float | None = None,
    fps: float | None = None,
    smooth: bool = False,
) -> Iterator[Result]:
    """From an image, a folder, a video or "camera:0". Unreadable frames are reported and passed over."""
    if isinstance(smooth, str):
        raise EgoposeError("smooth is True or False, as a stream can only smooth causally; `predict` has both kinds.")
    estimator = estimator or load()
    camera = estimator.checked_camera(camera)
    footage, smoother = open_footage(source, fps, camera.size), CausalFilter()
    if smooth and not footage.timed:
        raise EgoposeError(f"Smoothing {source} needs to know its frame rate; give fps.")
    for _, result in predict_shots(estimator, footage, camera, body_height, live=not footage.repeatable):
        if isinstance(result, UnreadableFile):
            say(f"Skipping a frame: {result}")
            continue
        found = result.prediction
        if smooth and result.time is not None and found.shows_wearer and found.joints is not None:
            assert found.confidence is not None
            joints = torch.from_numpy(
                smoother(result.time, found.joints.numpy(), found.confidence.numpy(), result.surface())
            )
            result = replace(
                result, prediction=replace(found, joints=joints, pixels=result.frame.camera.project(joints))
            )
        yield result
    if damage := footage.damage():
        say(f"{damage}.")


def predict_shots(
    estimator: Estimator,
    shots: Iterable[Shot],
    camera: Camera | None,
    body_height: float | None,
    depths: Path | None = None,
    live: bool = False,
) -> Iterator[tuple[Shot, Result | UnreadableFile]]:
    """Live shots are not read ahead or batched, which would only add delay."""

    def read(shot: Shot) -> tuple[Shot, Content]:
        try:
            depth = _read_depth(file) if depths and (file := find_depth(depths, shot.name)) else None
            if depth is not None and not (depth > 0).any():
                depth = None
            if depths and depth is None and estimator.model.card.missing_parts:
                raise UnreadableFile(f"{depths} has no depth map for {shot.name}, and this model needs one.")
            return shot, (shot.read(), depth)
        except UnreadableFile as error:
            return shot, error

    def framed(shot: Shot, content: Content) -> tuple[Shot, Frame | UnreadableFile]:
        if isinstance(content, UnreadableFile):
            return shot, content
        subject = shot.name if isinstance(shot.name, str) else f"Frame {shot.name}"
        return shot, estimator.frame(content[0], camera, content[1], body_height, subject)

    shots = iter(shots)
    first = list(map(read, islice(shots, 1)))
    frame_bytes = next((content[0].nbytes for _, content in first if not isinstance(content, UnreadableFile)), 1)
    at_once = 1 if live else min(estimator.engine.frames_at_once, max(1, MAX_BATCH_BYTES // frame_bytes))
    contents = chain(first, map(read, shots) if live else prefetched(read, shots, max(2, at_once)))
    for batch in batched(starmap(framed, contents), at_once, strict=False):
        predictions = iter(estimator.predict(frame for _, frame in batch if isinstance(frame, Frame)))
        for shot, frame in batch:
            yield shot, Result(shot.name, shot.time, frame, next(predictions)) if isinstance(frame, Frame) else frame


def find_depth(folder: Path, name: str | int) -> Path | None:
    name = file_name(name)
    stem = Path(name).stem
    choices = (name, ".exr"), (stem, ".exr"), (f"{stem}/Image0001", ".exr"), (stem, ".png")
    files = (folder / (start + cased) for start, suffix in choices for cased in (suffix, suffix.upper()))
    return next(filter(Path.is_file, files), None)


def _read_depth(file: Path) -> DepthMap:
    if file.suffix.lower() != ".png":
        return read_exr(file)
    codes = read_raw(file)
    if codes.dtype != np.uint16:
        raise EgoposeError(f"{file} has 8 bits; a depth map is an EXR in metres or a 16-bit PNG in millimetres.")
    return clean_depth(codes / 1000)
