"""SceneEgo's training and test sets (Wang et al., CVPR 2023; doi:10.17617/3.VCIHDO)."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from egopose.datasets import layouts
from egopose.datasets.reader import FrameRef, Reader
from egopose.errors import EgoposeError
from egopose.io.records import read_json, validate
from egopose.synthesis.layout import Split


class Options(layouts.PoseUnits):
    camera: str | None = None
    labels: str = "local_pose_gt.pkl"
    pose_key: str = "ego_pose_gt"
    depth_file: str | None = "rendered/depths/{stem}/Image0001.exr"
    drift_correction: bool = False
    """The author's later code adds a frame for every thousand in the test set."""
    validation_sequences: list[str] | None = None
    unnamed_split: Literal["train", "test"] | None = None
    """For sequences whose path says neither."""


class _Synchronisation(BaseModel):
    ego: int
    ext: int


class SceneEgoReader(Reader[Options]):
    options_type = Options

    def open(self) -> None:
        folders = layouts.find_sequences(self.root, "syn.json", "sequences with a syn.json")
        self.camera = layouts.camera_of(folders, self.options.camera, "sceneego")
        # The two downloads use the same names for different recordings.
        train, test = (layouts.by_name([f for f in folders if self._side(f) == side]) for side in ("train", "test"))
        sides = layouts.HeldOut(validation_sequences=self.options.validation_sequences).assign(list(train), self.root)
        self.folders = {split: [train[name] for name in train if sides[name] == split] for split in ("train", "val")}
        self.folders["test"] = list(test.values())

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        for folder in self.folders[split]:
            start = validate(_Synchronisation, read_json(folder / "syn.json"), folder / "syn.json")
            file, images = folder / self.options.labels, layouts.numbered_images(folder / "imgs")
            used, depths = set(), self._depth_files(folder, images)
            for entry in layouts.read_entries(file, {"ext_id": "labels", self.options.pose_key: "pose_key"}):
                number = self._image_number(entry, start, split)
                pose = layouts.as_pose(entry.get(self.options.pose_key), file, self.options.pose_scale)
                if isinstance(pose, str):
                    skipped[pose] += 1
                elif number is None or number not in images:
                    skipped["no image"] += 1
                elif number in used:
                    skipped["a repeated frame number"] += 1
                else:
                    used.add(number)
                    yield FrameRef(folder.name, number, images[number], pose, scene_depth=depths.get(number))

    def _depth_files(self, folder: Path, images: dict[int, Path]) -> dict[int, Path]:
        if (pattern := self.options.depth_file) is None:
            return {}
        names = {number: pattern.replace("{stem}", image.stem) for number, image in images.items()}
        return layouts.label_files(folder, names, pattern, "depth_file")

    def _image_number(self, entry: dict[str, Any], start: _Synchronisation, split: Split) -> int | None:
        if entry.get("ext_id") is None or entry["ext_id"] != entry["ext_id"]:  # NaN
            return None
        elapsed = int(entry["ext_id"]) - start.ext
        if not (self.options.drift_correction and split == "test"):
            return start.ego + elapsed
        return None if elapsed < 0 else start.ego + elapsed + elapsed // 1000 + (elapsed % 1000 > 500)

    def _side(self, folder: Path) -> str:
        """By the nearest enclosing folder that says. Above the root, only the download's own names count."""
        root = self.root.resolve()
        for parent in folder.parents:
            pattern = r"(?:sceneego.?)?(train|test)" if parent.is_relative_to(root) else r"sceneego.?(train|test)"
            if named := re.fullmatch(pattern, parent.name.lower()):
                return named[1]
        if self.options.unnamed_split or folder.name.startswith("new_"):
            return self.options.unnamed_split or "test"
        raise EgoposeError(
            f"{folder} lies in neither SceneEgo_train nor SceneEgo_test; keep the download's folder names, "
            "or set the option unnamed_split."
        )
