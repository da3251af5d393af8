"""LIP, Look into Person (Gong et al., CVPR 2017). Its official validation set serves as our test split."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from egopose.datasets import layouts
from egopose.datasets.reader import FrameRef, Reader
from egopose.datasets.sample import UNLABELLED
from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera, PinholeCamera
from egopose.io.files import list_files
from egopose.io.images import IMAGE_SUFFIXES, read_raw
from egopose.io.records import Record
from egopose.synthesis.layout import Split

CLASSES = 20


class LipReader(Reader[Record]):
    def open(self) -> None:
        # The photographs have no calibration, and masks need none.
        self.camera = PinholeCamera.create((473, 473), (473, 473), (236, 236))

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        side = "val" if split == "test" else "train"
        images, masks = (self._folder(f"{side}_{kind}") for kind in ("images", "segmentations"))
        files = list_files(images, IMAGE_SUFFIXES)
        # Crops of one photograph share the number before the underscore.
        photographs = [file.stem.partition("_")[0] for file in files]
        sides = {} if split == "test" else layouts.HeldOut().assign(sorted(set(photographs)), self.root)
        for number, (photograph, file) in enumerate(zip(photographs, files, strict=True)):
            if sides.get(photograph, "test") == split:
                yield FrameRef(photograph, number, file, mask=layouts.existing(masks / f"{file.stem}.png"))

    def read_mask(self, path: Path) -> np.ndarray:
        labels = read_raw(path)
        if (strange := labels[(labels >= CLASSES) & (labels != UNLABELLED)]).size:
            raise EgoposeError(f"{path}: expected labels 0 to 19 and 255, and found {strange.max()}.")
        return labels

    def camera_of(self, frame: FrameRef, size: tuple[int, int]) -> Camera:
        return self.camera.resized(size)

    def _folder(self, name: str) -> Path:
        return layouts.find_folder(self.root, lambda f: f.name == name and not (f / name).is_dir(), name)
