"""NYU-Depth V2 (Silberman et al., ECCV 2012), as Hu et al. packed it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np

from egopose.datasets import layouts
from egopose.datasets.reader import FrameRef, Reader
from egopose.datasets.sample import Sample
from egopose.geometry.camera import PinholeCamera
from egopose.io.images import DepthMap, read_raw
from egopose.io.lists import read_file_pairs
from egopose.io.records import Record
from egopose.synthesis.layout import Split

# Hu et al. cut away the frames' white border: 640×480 to 608×456.
_BORDER = 1 / 40


class Options(Record):
    validation_sequences: list[str] | None = None
    focal: tuple[float, float] = (518.8579, 519.4696)
    centre: tuple[float, float] = (325.5824, 253.7362)


class NyuReader(Reader[Options]):
    options_type = Options

    def open(self) -> None:
        self.camera = PinholeCamera.create((640, 480), self.options.focal, self.options.centre)
        self.folder = layouts.find_folder(self.root, lambda f: any(f.glob("nyu2_t*.csv")), "nyu2_train.csv")

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        pairs = read_file_pairs(self.folder / f"nyu2_{'test' if split == 'test' else 'train'}.csv")
        # living_room_0001a and living_room_0001b are one room.
        rooms = [re.sub(r"(?<=\d)[a-z]?(_out)?$", "", PurePosixPath(image).parent.name) for image, _ in pairs]
        held_out = layouts.HeldOut(validation_sequences=self.options.validation_sequences)
        sides = {} if split == "test" else held_out.assign(sorted(set(rooms)), self.folder)
        for number, (room, pair) in enumerate(zip(rooms, pairs, strict=True)):
            if sides.get(room, "test") != split:
                continue
            by_role = sorted(pair, key=lambda name: (name.lower().endswith(".png"), name.lower().endswith("depth.png")))
            image, depth = (self.folder / name.removeprefix("./").removeprefix("data/") for name in by_role)
            if image.is_file():
                sequence = image.stem if split == "test" else image.parent.name
                yield FrameRef(sequence, number, image, depth_with_body=layouts.existing(depth))
            else:
                skipped["no image"] += 1

    def read_depth(self, path: Path) -> DepthMap:
        """Training maps have 8 bits over 10 m, test maps millimetres; both are planar."""
        codes = read_raw(path)
        planar = codes.astype(np.float32) * (10 / 255 if codes.dtype == np.uint8 else 0.001)
        if planar.shape != self._forward_share.shape:
            raise layouts.mismatch(path, "focal and centre", "640×480", f"{planar.shape[1]}×{planar.shape[0]}")
        return planar / self._forward_share

    def load(self, frame: FrameRef) -> Sample:
        sample = super().load(frame)
        left, top = (round(side * _BORDER) for side in sample.camera.size)
        image = np.ascontiguousarray(sample.image[top:-top, left:-left])
        depth = None if sample.depth_with_body is None else sample.depth_with_body[top:-top, left:-left].copy()
        return replace(
            sample, image=image, camera=sample.camera.cropped(left, top, image.shape[1::-1]), depth_with_body=depth
        )

    @cached_property
    def _forward_share(self) -> np.ndarray:
        return self.camera.pixel_rays()[..., 2].numpy()
