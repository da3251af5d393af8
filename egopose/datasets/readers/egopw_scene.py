"""EgoPW-Scene (Wang et al., CVPR 2023; doi:10.17617/3.EAFCFH): body-free depth for some of EgoPW's frames."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat, RootModel

from egopose.datasets import layouts
from egopose.datasets.reader import FrameRef
from egopose.datasets.readers import egopw
from egopose.errors import EgoposeError
from egopose.geometry.depth import MAX_DEPTH
from egopose.io.images import read_exr
from egopose.io.records import read_json, validate
from egopose.synthesis.layout import Split

# The median depth of a sequence's frames, from a head-mounted camera.
_PLAUSIBLE_DEPTH = (0.5, 6.0)


class Options(egopw.Options):
    egopw_root: Path | None = None
    """Where EgoPW is. By default in the same root, or else in a folder `egopw` beside it."""
    depth_file: str = "{stem}/Image0001.exr"
    """In a sequence's folder, or in any folder below it."""
    depth_scale: PositiveFloat = 1.0
    use_scale_json: bool = False
    """Multiply depth by the scale that each sequence's scale.json gives."""


class _KnownLength(BaseModel):
    x1: tuple[float, float, float]
    x2: tuple[float, float, float]
    real: PositiveFloat


class _KnownLengths(RootModel[list[_KnownLength]]):
    root: list[_KnownLength] = Field(min_length=1)


class EgoPwSceneReader(egopw.EgoPwReader[Options]):
    options_type = Options

    def find_sequences(self, root: Path | None = None) -> dict[str, Path]:
        try:
            sequences = super().find_sequences(self.options.egopw_root)
        except EgoposeError:
            if self.options.egopw_root or not (self.root.parent / "egopw").is_dir():
                raise
            sequences = super().find_sequences(self.root.parent / "egopw")
        what = "folders <actor>/<sequence> named as EgoPW's are"
        namesakes = layouts.find_folders(self.root, lambda f: egopw.sequence_name(f) in sequences, what)
        self.depth_folders = {
            egopw.sequence_name(folder): (folder, depths) for folder in namesakes if (depths := self._depths_in(folder))
        }
        if not self.depth_folders:
            found = ", ".join(sorted(os.listdir(namesakes[0]))[:6])  # noqa: PTH208
            raise layouts.mismatch(namesakes[0], "depth_file", f"{self.options.depth_file} below it", found)
        return {name: folder for name, folder in sequences.items() if name in self.depth_folders}

    def decoding_options(self) -> dict[str, Any]:
        return {name: value for name, value in super().decoding_options().items() if name != "egopw_root"}

    def filmed_folders(self) -> list[Path]:
        return [folder for folder, _ in self.depth_folders.values()]

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        scales: dict[str, float] = {}
        for frame in super().list_frames(split, skipped):
            folder, depths = self.depth_folders[frame.sequence]
            file = depths / self.options.depth_file.replace("{stem}", frame.image.stem)
            if not file.is_file():
                skipped["no scene_depth"] += 1
                continue
            if frame.sequence not in scales:
                scales[frame.sequence] = self._checked_scale(folder, file)
            yield replace(frame, scene_depth=file, depth_scale=scales[frame.sequence])

    def _depths_in(self, folder: Path) -> Path | None:
        pattern = self.options.depth_file.replace("{stem}", "img_*")
        for level in range(4):
            if file := next(folder.glob("*/" * level + pattern), None):
                return file.parents[pattern.count("/")]
        return None

    def _checked_scale(self, folder: Path, example: Path) -> float:
        scale = self.options.depth_scale
        if self.options.use_scale_json:
            lengths = validate(_KnownLengths, read_json(folder / "scale.json"), folder / "scale.json").root
            scale *= float(np.mean([n.real / np.linalg.norm(np.subtract(n.x2, n.x1)) for n in lengths]))
        depth = read_exr(example)
        known = depth[depth > 0]
        # Where rays hit nothing, renderers store one large value throughout.
        surfaces = known[known < max(known.max(initial=0), MAX_DEPTH)] * scale
        if len(surfaces) and not _PLAUSIBLE_DEPTH[0] < (median := np.median(surfaces)) < _PLAUSIBLE_DEPTH[1]:
            raise layouts.mismatch(example, "depth_scale or use_scale_json", "a median near 2 m", f"{median:.3g} m")
        return scale
