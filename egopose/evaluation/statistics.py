"""What EgoBody's paper says of its frames: truncation, gaze, distance and sharpness."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from jaxtyping import Bool, Float

from egopose.bodies.skeleton import BODY_JOINTS
from egopose.concurrency import prefetched
from egopose.datasets.reader import FrameRef
from egopose.datasets.readers.egobody import EgoBodyReader
from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.rigid import moved
from egopose.io.images import Rgb, read_rgb
from egopose.recordings.layout import HEADSET
from egopose.terminal import progress, say
from egopose.viz.plots import charts

NEAR_GAZE = 120
"""Pixels, in a frame 1,920 wide."""
FULL_WIDTH = 1920


def sharpness(image: Rgb) -> float:
    """The variance of the Laplacian."""
    return float(cv2.meanStdDev(cv2.Laplacian(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.CV_16S))[1].item() ** 2)


@dataclass(frozen=True)
class Statistics:
    """NaN where a frame lacks what a figure needs."""

    invisible: Bool[np.ndarray, "frames 22"]
    """Outside the image."""
    gaze_to_joint: Float[np.ndarray, "frames 22"]
    distance: Float[np.ndarray, "frames"]
    """Between the two pelvises."""
    sharpness: Float[np.ndarray, "frames"]

    def summary(self) -> dict[str, Any]:
        gazes = self.gaze_to_joint[np.isfinite(self.gaze_to_joint).all(1)]
        return {
            "format_version": 1,
            "frames": len(self.invisible),
            "truncated_share": float(self.invisible.any(1).mean()),
            "invisible_joint_share": _spread(self.invisible.mean(1)),
            "gaze_to_nearest_joint_px": _spread(gazes.min(1)),
            "gaze_near_a_joint_share": float((gazes.min(1) < NEAR_GAZE).mean()) if len(gazes) else None,
            "interaction_distance_m": _spread(self.distance),
            "sharpness": _spread(self.sharpness),
            "invisible_by_joint": dict(zip(BODY_JOINTS, self.invisible.mean(0).tolist(), strict=True)),
            "gaze_by_joint_px": dict(zip(BODY_JOINTS, np.median(gazes, 0).tolist(), strict=True)) if len(gazes) else {},
        }

    def plots(self) -> bytes:
        summary = self.summary()
        histograms = {
            "share of joints outside the image": self.invisible.mean(1),
            "gaze to the nearest joint, px": self.gaze_to_joint.min(1),
            "pelvis to pelvis, m": self.distance,
            "sharpness": self.sharpness,
        }
        bars = {
            "share of frames outside the image": "invisible_by_joint",
            "gaze to the joint, median px": "gaze_by_joint_px",
        }
        return charts(histograms, {title: summary[key] for title, key in bars.items()})


def gather(reader: EgoBodyReader, frames: list[FrameRef]) -> Statistics:
    if not frames:
        raise EgoposeError(f"{reader.root} has no frame that shows an interactee; run `egopose data check egobody`.")
    rows = []
    for frame, sharp in progress(prefetched(lambda f: (f, frame_sharpness(f)), frames), "Measuring", len(frames)):
        assert frame.body
        recording = reader.recording(frame.sequence)
        view = recording.views(HEADSET)[frame.number]
        joints = moved(np.linalg.inv(view.camera_from_master), frame.body.joints)
        pixels, inside = view.project(joints)
        target, wearer = recording.gaze_target(frame.number), recording.fit("camera_wearer", frame.number)
        gaze = np.nan if target is None else view.project(target[None])[0]
        pelvis = recording.model("camera_wearer").pose(wearer, np.s_[:0]).joints[0, 0].numpy() if wearer else np.nan
        to_joints = np.linalg.norm(pixels - gaze, axis=1) * FULL_WIDTH / view.camera.size[0]
        rows.append((~inside, to_joints, np.linalg.norm(joints[0] - pelvis), sharp))
    return Statistics(*map(np.array, zip(*rows, strict=True)))


def readable_image(frame: FrameRef) -> Rgb | None:
    try:
        return read_rgb(frame.image)
    except UnreadableFile as error:
        say(f"Skipping a frame: {error}")
        return None


def frame_sharpness(frame: FrameRef) -> float:
    return np.nan if (image := readable_image(frame)) is None else sharpness(image)


def _spread(values: np.ndarray) -> dict[str, float]:
    known = values[np.isfinite(values)]
    figures = (
        zip(("least", "median", "most"), np.percentile(known, (0, 50, 100)).tolist(), strict=True) if len(known) else ()
    )
    return {"frames": len(known), **dict(figures)}
