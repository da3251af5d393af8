"""Writing one recording in EgoBody's format."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from egopose.bodies.files import write_fit
from egopose.bodies.model import BodyParameters
from egopose.geometry.rigid import Rigid
from egopose.io.arrays import write_arrays
from egopose.io.records import write_json
from egopose.recordings.detections import Keypoints, box_around, shows_interactee
from egopose.recordings.hololens import HeadsetView, write_views
from egopose.recordings.layout import HEADSET, PIXELS_PER_SCALE, Layout, Role

SESSION = "session"


def headset_image(layout: Layout, number: int, timestamp: int, suffix: str = ".jpg") -> Path:
    return layout.folder("egocentric_color") / SESSION / "PV" / f"{timestamp}_frame_{number:05d}{suffix}"


def gaze_file(layout: Layout) -> Path:
    return layout.folder("egocentric_gaze") / SESSION / f"{SESSION}_head_hand_eye.csv"


def write_headset(layout: Layout, views: Mapping[int, HeadsetView], detections: Mapping[Path, Keypoints]) -> None:
    """`views` go by timestamp, and `detections` of the interactee by image."""
    folder = layout.folder("egocentric_color") / SESSION
    write_views(folder / f"{SESSION}_pv.txt", views)
    names = np.array([image.relative_to(layout.root).as_posix() for image in detections], str)
    keypoints = np.reshape(list(detections.values()), (-1, 25, 3))
    valid = np.array([*map(shows_interactee, keypoints)], bool)
    boxes = np.reshape([*map(box_around, keypoints[valid])], (-1, 3))
    write_arrays(folder / "valid_frame.npz", imgname=names, valid=valid)
    write_arrays(
        folder / "keypoints.npz",
        imgname=names[valid],
        center=boxes[:, :2],
        scale=boxes[:, 2] / PIXELS_PER_SCALE,
        keypoints=keypoints[valid],
        gender=[layout.interactee.gender[0]] * len(boxes),
    )


def write_fits(layout: Layout, model: str, role: Role, numbers: Sequence[int], fits: BodyParameters) -> None:
    for row, number in enumerate(numbers):
        write_fit(layout.fit_file(model, role, number), fits[row : row + 1], model)


def write_transforms(layout: Layout, transforms: Mapping[str, Rigid]) -> None:
    """The HoloLens's goes last, so that it marks a whole recording."""
    for source in sorted(set(transforms) - {"master"}, key=HEADSET.__eq__):
        write_json(layout.transform_file(source), {"trans": transforms[source].tolist()})
