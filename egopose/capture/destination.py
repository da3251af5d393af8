"""Adding a captured recording to a release in EgoBody's format, without touching those that are there."""

import re
import shutil
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import trimesh

from egopose.bodies.model import BodyParameters
from egopose.bodies.registry import BodyModelName
from egopose.capture.results import Result
from egopose.capture.rig import Rig
from egopose.errors import EgoposeError
from egopose.geometry.rigid import Rigid
from egopose.io.files import exclusive, require_vacant, write_bytes
from egopose.io.meshes import read_mesh, write_mesh
from egopose.recordings import writer
from egopose.recordings.detections import Keypoints
from egopose.recordings.kinect import Kinect
from egopose.recordings.layout import HEADSET, INFO, ROLES, Layout, Role, kinect_parameters, scene_file
from egopose.recordings.release import NAME_PATTERN, SPLIT_NAMES, read_release, write_release

Fits = dict[Role, tuple[list[int], BodyParameters]]
"""For each person, the frames that were fitted, and their bodies."""

_OURS = ".captured"
_KINDS = ("kinect_color", "kinect_depth", "masks", "egocentric_color", "egocentric_gaze", "calibrations")


class Destination:
    def __init__(self, root: Path, rig: Rig, scene: trimesh.Trimesh | None) -> None:
        """Refuses, before any work is done, what `write` would have to."""
        self.root, self.rig, self.scene, self.name = root, rig, scene, rig.folder.resolve().name
        if not re.fullmatch(NAME_PATTERN, self.name):
            raise EgoposeError(f"{rig.folder} names the recording, so it may hold only letters, digits, _, - and dots.")
        if any(rig.folder.resolve().is_relative_to(folder.resolve()) for folder in self._own_folders()):
            raise EgoposeError(f"{rig.folder} is where the result would go; move the raw recording elsewhere.")
        self._others()

    def write(
        self,
        layout: Layout,
        model: str,
        fits: Fits,
        transforms: Mapping[str, Rigid],
        detections: Mapping[int, Keypoints],
        result: Result,
    ) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        with exclusive(self.root):
            others = self._others()
            (self.root / _OURS).touch()
            for leftover in filter(Path.is_dir, self._own_folders()):  # of a stopped run; the tables do not name it
                shutil.rmtree(leftover)
            self._copy_frames(layout, detections)
            for role, (numbers, bodies) in fits.items():
                writer.write_fits(layout, model, role, numbers, bodies)
            if self.scene:
                write_mesh(layout.scene_file, self.scene)
            writer.write_transforms(layout, transforms)
            result.write(layout.folder("calibrations"))
            write_release(self.root, [*others, layout])

    def _own_folders(self) -> list[Path]:
        fits = map("_".join, product(get_args(BodyModelName), ROLES, SPLIT_NAMES))
        return [self.root / kind / self.name for kind in (*_KINDS, *fits)]

    def _others(self) -> list[Layout]:
        if not (self.root / _OURS).exists() and any(self.root.glob("[!.]*")):
            require_vacant(self.root)
        others = read_release(self.root) if (self.root / INFO).exists() else []
        if any(layout.name == self.name for layout in others):
            raise EgoposeError(
                f"{self.root} already has the recording {self.name}; choose another folder, or rename it."
            )
        for view, (_, kinect) in self.rig.kinects.items() if others else ():
            folder = kinect_parameters(self.root, view)
            if (folder / "IR.json").exists() and Kinect.read(folder).files() != kinect.files():
                raise EgoposeError(f"{folder} holds another Kinect's calibration; choose another folder.")
        file = scene_file(self.root, self.rig.setup.scene)
        if self.scene and file.exists() and not _same_shape(read_mesh(file), self.scene):
            raise EgoposeError(f"{file} is another scene of the same name; rename this one in rig.yaml.")
        return others

    def _copy_frames(self, layout: Layout, detections: Mapping[int, Keypoints]) -> None:
        for view, (device, kinect) in self.rig.kinects.items():
            kinect.write(kinect_parameters(self.root, view))
            for kind, files in (
                ("kinect_color", device.colour),
                ("kinect_depth", device.depth),
                ("masks", device.masks),
            ):
                for number in set(files) & set(layout.frames):
                    target = layout.view_file(kind, view, number).with_suffix(files[number].suffix.lower())  # type: ignore[arg-type]
                    write_bytes(target, files[number].read_bytes())
        headset, images = self.rig.devices[HEADSET], {}
        for number, keypoints in detections.items():
            image = writer.headset_image(
                layout, number, headset.timestamp(number), headset.colour[number].suffix.lower()
            )
            write_bytes(image, headset.colour[number].read_bytes())
            images[image] = keypoints
        writer.write_headset(layout, {headset.timestamp(n): headset.headset_view(n) for n in detections}, images)
        if (gaze := self.rig.folder / HEADSET / "head_hand_eye.csv").exists():
            write_bytes(writer.gaze_file(layout), gaze.read_bytes())


def _same_shape(first: trimesh.Trimesh, second: trimesh.Trimesh) -> bool:
    """A room keeps its bounds when its furniture moves, so every triangle counts."""
    return len(first.faces) == len(second.faces) and np.allclose(first.triangles, second.triangles, atol=1e-4)
