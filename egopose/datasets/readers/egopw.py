"""EgoPW (Wang et al., CVPR 2022; doi:10.17617/3.FQAEOV). Its poses are pseudo ground truth."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import ClassVar

from egopose.datasets import layouts
from egopose.datasets.reader import FrameRef, Reader
from egopose.io.records import Record
from egopose.synthesis.layout import Split


class Options(layouts.HeldOut, layouts.PoseUnits):
    camera: str | None = None
    labels: str = "pseudo_gt.pkl"
    pose_key: str = "optimized_local_pose"


def sequence_name(folder: Path) -> str:
    return f"{folder.parent.name}/{folder.name}"


class EgoPwReader[AnyOptions: Options](Reader[AnyOptions]):
    options_type: ClassVar[type[Record]] = Options

    def open(self) -> None:
        self.folders = self.find_sequences()
        self.camera = layouts.camera_of(self.filmed_folders(), self.options.camera, "globalegomocap")
        self.sides = self.options.assign(list(self.folders), self.root)

    def find_sequences(self, root: Path | None = None) -> dict[str, Path]:
        labels = self.options.labels
        what = f"<actor>/<sequence>/{labels}"
        return layouts.by_name(layouts.find_sequences(root or self.root, labels, what), sequence_name)

    def filmed_folders(self) -> list[Path]:
        return list(self.folders.values())

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        for name, folder in self.folders.items():
            if self.sides[name] != split:
                continue
            file, images = folder / self.options.labels, layouts.numbered_images(folder / "imgs")
            for entry in layouts.read_entries(file, {self.options.pose_key: "pose_key"}):
                stored = entry.get("image_name") or entry.get("image_path")
                if stored is None:
                    raise layouts.mismatch(file, "labels", "image_name or image_path", ", ".join(map(str, entry)))
                # Some copies hold a path on the author's own storage.
                number = layouts.frame_number(PureWindowsPath(str(stored)).name)
                pose = layouts.as_pose(entry.get(self.options.pose_key), file, self.options.pose_scale)
                if isinstance(pose, str):
                    skipped[pose] += 1
                elif number is None or number not in images:
                    skipped["no image"] += 1
                else:
                    yield FrameRef(name, number, images.pop(number), pose)
