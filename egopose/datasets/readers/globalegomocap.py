"""The GlobalEgoMocap test set (Wang et al., ICCV 2021). Its poses are in the studio's frame."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from egopose.datasets import layouts
from egopose.datasets.reader import FrameRef, Reader
from egopose.io.calibration import find_camera
from egopose.io.pickles import read_pickle
from egopose.synthesis.layout import Split

# In the untrimmed recordings; the end is excluded.
EVALUATED = {
    "jian1": (503, 3603),
    "jian2": (600, 3400),
    "jian3": (557, 1857),
    "lingjie1": (551, 3251),
    "lingjie2": (438, 2738),
}


class Options(layouts.PoseUnits):
    camera: str = "globalegomocap"
    first_image: dict[str, int] = Field(default_factory=dict)
    """By sequence, the image of the first pose. By default 0, or the range's start in an untrimmed recording."""


class GlobalEgoMocapReader(Reader[Options]):
    options_type = Options
    splits = ("test",)
    joints_in_camera_frame = False

    def open(self) -> None:
        self.camera = find_camera(self.options.camera)
        what = "<sequence>/<sequence>.pkl"
        self.folders = layouts.by_name(layouts.find_folders(self.root, lambda f: (f / f"{f.name}.pkl").is_file(), what))
        layouts.require_sequences(self.options.first_image, self.folders, self.root, "first_image")

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        for name, folder in self.folders.items():
            file, images = folder / f"{name}.pkl", layouts.numbered_images(folder / "imgs")
            poses, last = np.atleast_1d(read_pickle(file)), max(images, default=-1)
            start, end = EVALUATED.get(name, (0, len(poses)))
            first = self.options.first_image.get(name, start if last + 1 >= end else 0)
            poses = poses[: end - start]
            if first == 0 and name not in self.options.first_image and last >= 1.05 * len(poses) + 1:
                raise layouts.mismatch(folder, "first_image", f"{len(poses):,} or {end:,} images", f"{last + 1:,}")
            for number, value in enumerate(poses, first):
                pose = layouts.as_pose(value, file, self.options.pose_scale)
                if isinstance(pose, str) or number not in images:
                    skipped[pose if isinstance(pose, str) else "no image"] += 1
                else:
                    yield FrameRef(name, number, images[number], pose)
