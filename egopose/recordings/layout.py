"""Where EgoBody keeps each file of a recording."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from egopose.bodies.registry import Gender

Role = Literal["interactee", "camera_wearer"]
ROLES: tuple[Role, ...] = ("interactee", "camera_wearer")
KINECTS = {"master": 12, "sub_1": 11, "sub_2": 13, "sub_3": 14, "sub_4": 15}
HEADSET = "hololens"
INFO, SPLITS = "data_info_release.csv", "data_splits.csv"
PIXELS_PER_SCALE = 200


def kinect_parameters(root: Path, view: str) -> Path:
    return root / "kinect_cam_params" / f"kinect_{view}"


def scene_file(root: Path, scene: str) -> Path:
    return root / "scene_mesh" / scene / f"{scene}.obj"


@dataclass(frozen=True)
class Subject:
    index: int
    gender: Gender

    def __str__(self) -> str:
        return f"{self.index} {self.gender}"


@dataclass(frozen=True)
class Layout:
    root: Path
    name: str
    scene: str
    split: str
    frames: range
    interactee: Subject
    camera_wearer: Subject

    @property
    def transforms(self) -> Path:
        """The download has a level here that its own description leaves out."""
        plain = self.root / "calibrations" / self.name
        return plain if (plain / "holo_to_kinect12.json").exists() else plain / "cal_trans"

    def transform_file(self, source: str) -> Path:
        """From a view to the master Kinect; or for "scene", from that to the scene."""
        if source == "scene":
            return self.transforms / "kinect12_to_world" / f"{self.scene}.json"
        return self.transforms / (
            "holo_to_kinect12.json" if source == HEADSET else f"kinect_{KINECTS[source]}to12_color.json"
        )

    @property
    def scene_file(self) -> Path:
        return scene_file(self.root, self.scene)

    def folder(self, kind: str) -> Path:
        return self.root / kind / self.name

    def view_file(self, kind: Literal["kinect_color", "kinect_depth", "masks"], view: str, number: int) -> Path:
        return self.folder(kind) / view / f"frame_{number:05d}.{'jpg' if kind == 'kinect_color' else 'png'}"

    def fit_file(self, model: str, role: Role, number: int) -> Path:
        subject = self.folder(f"{model}_{role}_{self.split}") / f"body_idx_{getattr(self, role).index}"
        return subject / "results" / f"frame_{number:05d}" / "000.pkl"
