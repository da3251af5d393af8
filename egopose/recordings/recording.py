"""Reading one recording. Everything is joined by frame id, and ids outside the recording's range are ignored."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel

from egopose.bodies.files import read_fit
from egopose.bodies.model import Bodies, BodyModel, BodyParameters
from egopose.bodies.registry import body_model
from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera
from egopose.geometry.rigid import Rigid, moved
from egopose.io.arrays import read_arrays
from egopose.io.files import list_files, list_folders
from egopose.io.images import IMAGE_SUFFIXES
from egopose.io.records import read_json, validate
from egopose.recordings.detections import Box, Keypoints
from egopose.recordings.hololens import Gaze, read_views
from egopose.recordings.kinect import Kinect, Transform
from egopose.recordings.layout import HEADSET, KINECTS, PIXELS_PER_SCALE, ROLES, Layout, Role, kinect_parameters


class _TransformFile(BaseModel):
    trans: Transform


@dataclass(frozen=True)
class View:
    """One camera at one frame."""

    image: Path
    camera: Camera
    camera_from_master: Rigid
    timestamp: int | None = None

    def project(self, points_in_master: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pixels, and which of them are in the image."""
        pixels, inside = self.camera.locate(torch.from_numpy(moved(self.camera_from_master, points_in_master)))
        return pixels.numpy(), inside.numpy()


@dataclass(frozen=True)
class Detection:
    box: Box
    keypoints: Keypoints


class Recording:
    def __init__(self, layout: Layout, body_model_name: str) -> None:
        self.layout, self.name, self.body_model_name = layout, layout.name, body_model_name
        self._views: dict[str, dict[int, View]] = {}

    def transform(self, source: str) -> Rigid:
        if source == "master":
            return np.eye(4)
        file = self.layout.transform_file(source)
        return np.reshape(validate(_TransformFile, read_json(file), file).trans, (4, 4))

    @property
    def kinects(self) -> list[str]:
        """Those that were set up for this recording, whether or not their frames are here."""
        return [view for view in KINECTS if view == "master" or self.layout.transform_file(view).exists()]

    def kinect(self, view: str) -> Kinect:
        return Kinect.read(kinect_parameters(self.layout.root, view))

    def views(self, name: str) -> dict[int, View]:
        """A camera's frames, by id."""
        if name not in self._views:
            self._views[name] = self._headset_views() if name == HEADSET else self._kinect_views(name)
        return self._views[name]

    def files(self, kind: str, view: str) -> dict[int, Path]:
        return self._by_id(self.layout.folder(kind) / view)

    @cached_property
    def detections(self) -> dict[int, Detection]:
        """Of the interactee, in the HoloLens's frames."""
        rows = self._rows("keypoints.npz", {"center": (2,), "scale": (), "keypoints": (25, 3)})
        return {
            number: Detection((float(centre[0]), float(centre[1]), float(scale) * PIXELS_PER_SCALE), keypoints)
            for number, (centre, scale, keypoints) in rows.items()
            if 0 < scale < np.inf and np.isfinite(centre).all()
        }

    @cached_property
    def interactee_frames(self) -> set[int]:
        return {number for number, (valid,) in self._rows("valid_frame.npz", {"valid": ()}).items() if valid}

    def gaze_target(self, number: int) -> np.ndarray | None:
        """What the wearer looks at, in the master Kinect's frame."""
        view = self.views(HEADSET).get(number)
        target = None if self._gaze is None or view is None else self._gaze.target_at(view.timestamp or 0)
        return None if target is None else moved(self._master_from_headset_world, target[None])[0]

    def model(self, role: Role) -> BodyModel:
        return body_model(self.body_model_name, getattr(self.layout, role).gender)

    def fit(self, role: Role, number: int) -> BodyParameters | None:
        """In the master Kinect's frame."""
        file = self.layout.fit_file(self.body_model_name, role, number)
        return read_fit(file, self.body_model_name) if number in self.layout.frames and file.is_file() else None

    def fits(self, role: Role) -> tuple[list[int], BodyParameters | None]:
        """The frames that have one, and all of them."""
        found = {number: fit for number in self.layout.frames if (fit := self.fit(role, number))}
        return list(found), BodyParameters.joined(list(found.values())) if found else None

    def body(self, role: Role, number: int) -> Bodies | None:
        fit = self.fit(role, number)
        return self.model(role).mesh(fit) if fit else None

    def missing(self) -> Counter[str]:
        """How many frames lack each thing, and how many whole files are absent."""
        count, layout = len(self.layout.frames), self.layout
        missing = Counter({"HoloLens frames": count - len(self.views(HEADSET))})
        for view in self.kinects:
            lost = [count - len(self.files(kind, view)) for kind in ("kinect_color", "kinect_depth")]
            whole = min(lost) == count
            missing.update(
                {"Kinect views": 1} if whole else {"Kinect colour frames": lost[0], "Kinect depth frames": lost[1]}
            )
        for role in ROLES:
            files = (layout.fit_file(self.body_model_name, role, number) for number in layout.frames)
            missing[f"fits of the {role.replace('_', ' ')}"] = sum(not file.is_file() for file in files)
        missing.update({"gaze files": self._gaze_file is None, "scene meshes": not layout.scene_file.is_file()})
        return +missing

    def _by_id(self, folder: Path) -> dict[int, Path]:
        files = list_files(folder, IMAGE_SUFFIXES) if folder.is_dir() else []
        return {number: file for file in files if (number := frame_id(file.name)) in self.layout.frames}

    def _kinect_views(self, name: str) -> dict[int, View]:
        if not (files := self.files("kinect_color", name)):
            return {}
        camera, camera_from_master = self.kinect(name).colour, np.linalg.inv(self.transform(name))
        return {number: View(file, camera, camera_from_master) for number, file in files.items()}

    def _headset_views(self) -> dict[int, View]:
        if not (session := self._session):
            return {}
        poses, views = read_views(session / f"{session.name}_pv.txt"), {}
        for number, file in self._by_id(session / "PV").items():
            stamp = re.match(r"[0-9]{1,18}", file.name)
            if stamp and (pose := poses.get(int(stamp[0]))):
                camera_from_master = np.linalg.inv(self._master_from_headset_world @ pose.world_from_camera)
                views[number] = View(file, pose.camera, camera_from_master, int(stamp[0]))
        return views

    def _rows(self, name: str, shapes: dict[str, tuple[int, ...]]) -> dict[int, tuple[np.ndarray, ...]]:
        if not self._session:
            return {}
        arrays = read_arrays(file := self._session / name, ("imgname", *shapes))
        names = arrays["imgname"].astype(str).ravel()
        for key, shape in shapes.items():
            if arrays[key].size != len(names) * np.prod(shape) or arrays[key].dtype.kind not in "bfiu":
                raise EgoposeError(f"{file}: expected {key} to hold numbers {(len(names), *shape)}; download it again.")
        columns = (arrays[key].reshape(len(names), *shape) for key, shape in shapes.items())
        rows = zip(map(frame_id, names), zip(*columns, strict=True), strict=True)
        return {number: row for number, row in rows if number in self.layout.frames}

    @cached_property
    def _session(self) -> Path | None:
        folder = self.layout.folder("egocentric_color")
        return next((f for f in (list_folders(folder) if folder.is_dir() else []) if (f / "PV").is_dir()), None)

    @cached_property
    def _master_from_headset_world(self) -> Rigid:
        return self.transform(HEADSET)

    @property
    def _gaze_file(self) -> Path | None:
        return next(self.layout.folder("egocentric_gaze").glob("*/[!.]*_head_hand_eye.csv"), None)

    @cached_property
    def _gaze(self) -> Gaze | None:
        return Gaze.read(file) if (file := self._gaze_file) else None


def frame_id(name: str) -> int:
    """−1 for a name without one."""
    found = re.search(r"frame_([0-9]{1,9})(\.\w+)?$", name, re.IGNORECASE)
    return int(found[1]) if found else -1
