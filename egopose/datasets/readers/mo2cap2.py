"""The Mo2Cap2 test set (Xu et al., TVCG 2019). Its poses are not in the camera's frame."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.io
from pydantic import Field, PositiveFloat

from egopose.datasets import layouts
from egopose.datasets.reader import FrameRef, Reader
from egopose.errors import EgoposeError
from egopose.io.calibration import find_camera
from egopose.io.files import MEBIBYTE, require_file
from egopose.synthesis.layout import Split

FIRST_FRAMES = {"olek_outdoor": 158, "weipeng_studio": 387}


class Options(layouts.PoseUnits):
    camera: str = "globalegomocap"
    pose_scale: PositiveFloat = 0.001
    pose_key: str = "pose_gt"
    first_image: dict[str, int] = Field(default_factory=dict)
    """By sequence, the image of the first pose. By default the published first frame, or else the lowest."""


class Mo2Cap2Reader(Reader[Options]):
    options_type = Options
    splits = ("test",)
    joints_in_camera_frame = False

    def open(self) -> None:
        self.camera = find_camera(self.options.camera)

        def is_sequence(folder: Path) -> bool:
            return folder.name in FIRST_FRAMES and not (folder / folder.name).is_dir()

        self.folders = layouts.by_name(layouts.find_folders(self.root, is_sequence, " or ".join(FIRST_FRAMES)))
        layouts.require_sequences(self.options.first_image, self.folders, self.root, "first_image")

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        for name, folder in self.folders.items():
            images = layouts.numbered_images(folder / "imgs") or layouts.numbered_images(folder)
            file = layouts.existing(folder / f"{name}_gt.mat") or folder.parent / f"{name}_gt.mat"
            poses = self._read_poses(file)
            # By number, so that a missing image shifts no other.
            first = self.options.first_image.get(name, min([FIRST_FRAMES[name], *images]))
            if images and not any(first + row in images for row in range(len(poses))):
                raise layouts.mismatch(folder, "first_image", f"images from {first}", f"images from {min(images)}")
            for number, value in enumerate(poses[: max(0, max(images, default=0) + 1 - first)], first):
                pose = layouts.as_pose(value, file, self.options.pose_scale)
                if isinstance(pose, str) or number not in images:
                    skipped[pose if isinstance(pose, str) else "no image"] += 1
                else:
                    yield FrameRef(name, number, images[number], pose)
            skipped["no pose"] += sum(not first <= number < first + len(poses) for number in images)

    def _read_poses(self, file: Path) -> np.ndarray:
        try:
            content = scipy.io.loadmat(require_file(file, 256 * MEBIBYTE))
        except (ValueError, TypeError, OSError, NotImplementedError, scipy.io.matlab.MatReadError) as error:
            raise EgoposeError(f"{file} is not a MATLAB file that can be read ({error}); download it again.") from None
        if self.options.pose_key not in content:
            keys = ", ".join(key for key in content if not key.startswith("__"))
            raise layouts.mismatch(file, "pose_key", f"the key {self.options.pose_key!r}", keys)
        return content[self.options.pose_key]
