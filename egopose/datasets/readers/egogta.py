"""EgoGTA (Wang et al., CVPR 2023; doi:10.17617/3.MYZMVZ)."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from egopose.datasets import layouts
from egopose.datasets.reader import FrameRef, Reader
from egopose.errors import UnreadableFile
from egopose.io.images import read_rgb
from egopose.io.pickles import read_pickle
from egopose.synthesis.layout import Split

_DEPTH = "{stem}/Image0001.exr"


class Options(layouts.HeldOut, layouts.PoseUnits):
    """File patterns start at a sequence's folder; `scene_depth_file` and `pose_file` also at its namesakes."""

    camera: str | None = None
    mask_file: str | None = "seg/{stem}.png"
    depth_file: str | None = f"depth/{_DEPTH}"
    scene_depth_file: str | None = f"depth/{_DEPTH}"
    """In the sequence's folder below EgoGTAImages_no_body; without that, in its own, with depth_nobody/ for depth/."""
    pose_file: str | None = "{number}.pkl"
    """In the sequence's folder below EgoGTA_network_input."""
    pose_key: str = "joint_3d_local"
    pose_offset: int = 0
    """Added to an image's number to name its pose file."""


class EgoGtaReader(Reader[Options]):
    options_type = Options

    def open(self) -> None:
        names = ("EgoGTAImages_no_body", "EgoGTA_network_input")

        def is_top(folder: Path) -> bool:
            return (folder / "img").is_dir() or folder.name in names

        tops = layouts.find_folders(self.root, is_top, "EgoGTAImages/<sequence>/img")
        self.folders = layouts.by_name([folder for folder in tops if folder.name not in names])
        self.camera = layouts.camera_of(self.folders.values(), self.options.camera, "egogta")
        self.no_body, self.poses = (self._namesakes([top for top in tops if top.name == name]) for name in names)
        self.sides = self.options.assign(list(self.folders), self.root)

    def _namesakes(self, tops: list[Path]) -> dict[str, Path]:
        """A top may hold none of our sequences, as when its images are not unpacked yet."""
        found = (layouts.folders_below(top, lambda folder: folder.name in self.folders) for top in tops)
        return layouts.by_name([folder for folders in found for folder in folders])

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        for name, folder in self.folders.items():
            if self.sides[name] != split:
                continue
            images = layouts.numbered_images(folder / "img")
            no_body = (
                (self.no_body[name], self.options.scene_depth_file)
                if name in self.no_body
                else (folder, self._scene_depth_beside_images())
            )
            masks = self._files(images, folder, self.options.mask_file, "mask_file")
            with_body = self._files(images, folder, self.options.depth_file, "depth_file")
            scenes = self._files(images, *no_body, "scene_depth_file")
            poses = (
                self._files(images, self.poses[name], self.options.pose_file, "pose_file") if name in self.poses else {}
            )
            for number, image in images.items():
                pose = self._pose(poses.get(number))
                # The maps of a frame without a pose still train the other stages.
                joints = None if isinstance(pose, str) else pose
                yield FrameRef(
                    name, number, image, joints, masks.get(number), with_body.get(number), scenes.get(number)
                )

    def _scene_depth_beside_images(self) -> str | None:
        """Never the files of the depth with the body, which one pattern for both would name here."""
        pattern = self.options.scene_depth_file and re.sub(r"^depth/", "depth_nobody/", self.options.scene_depth_file)
        return None if pattern == self.options.depth_file else pattern

    def _files(self, images: dict[int, Path], folder: Path, pattern: str | None, option: str) -> dict[int, Path]:
        if pattern is None:
            return {}
        offset = self.options.pose_offset if option == "pose_file" else 0
        names = {n: pattern.replace("{stem}", f.stem).replace("{number}", str(n + offset)) for n, f in images.items()}
        return layouts.label_files(folder, names, pattern, option)

    def _pose(self, file: Path | None) -> np.ndarray | str:
        try:
            content: Any = file and read_pickle(file)
        except UnreadableFile:
            content = None
        if content is None:
            return "no pose"
        if not isinstance(content, dict) or self.options.pose_key not in content:
            found = ", ".join(map(str, content)) if isinstance(content, dict) else type(content).__name__
            raise layouts.mismatch(file, "pose_key", f"the key {self.options.pose_key!r}", found)
        return layouts.as_pose(content[self.options.pose_key], file, self.options.pose_scale)

    def read_mask(self, path: Path) -> np.ndarray:
        """The body is red. Thresholds at mid-grey survive JPEG, which exact colours do not."""
        red, green, blue = np.moveaxis(read_rgb(path) >= 128, -1, 0)
        return (red & ~green & ~blue).view(np.uint8)
