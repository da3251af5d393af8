"""What `egopose synthesize` writes."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from egopose.datasets.reader import FrameRef, Reader
from egopose.errors import EgoposeError
from egopose.io.arrays import read_arrays
from egopose.io.calibration import find_camera
from egopose.io.images import DepthMap, read_raw
from egopose.io.records import Record, read_versioned
from egopose.synthesis import layout
from egopose.synthesis.layout import Manifest, Split, sequence_folder, split_of


class Options(Record):
    """How to render a set that is not there yet. One that is must agree with those that are given."""

    render: bool = False
    frames: int | None = None
    seed: int | None = None
    camera: str | None = None
    motions: Path | None = None


class SyntheticReader(Reader[Options]):
    options_type = Options

    def open(self) -> None:
        file = self.root / layout.MANIFEST
        if self.options.render:
            self._render(read_versioned(Manifest, file) if file.exists() else None)
        if not file.exists():
            raise EgoposeError(
                f"{self.root} has no {layout.MANIFEST}; make it with `egopose synthesize --out {self.root}`."
            )
        self.manifest = read_versioned(Manifest, file)
        self.camera = self.manifest.camera.camera()
        absent = sum(
            not sequence_folder(self.root, index).is_dir() for index in range(self.manifest.sequences)
        )
        if absent:
            raise EgoposeError(
                f"{self.root} lacks {absent:,} sequences; run the `egopose synthesize` that began it again."
            )

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        for index in range(self.manifest.sequences):
            if split_of(index) != split:
                continue
            folder = sequence_folder(self.root, index)
            labels = read_arrays(folder / layout.LABELS, ("joints", "body_height"))
            present = {
                kind: set(os.listdir(folder / kind)) for kind in layout.SUFFIXES if (folder / kind).is_dir()
            }
            for number, joints in enumerate(labels["joints"]):
                files = {kind: layout.frame_file(folder, kind, number) for kind in present}
                files = {kind: file for kind, file in files.items() if file.name in present[kind]}
                if "image" in files:
                    yield FrameRef(
                        folder.name, number, joints=joints, body_height=float(labels["body_height"]), **files
                    )
                else:
                    skipped["no image"] += 1

    def read_mask(self, path: Path) -> np.ndarray:
        return (read_raw(path) > 0).view(np.uint8)

    def read_depth(self, path: Path) -> DepthMap:
        return read_raw(path).astype(np.float32) / layout.DEPTH_STEPS_PER_METRE

    def decoding_options(self) -> dict[str, Any]:
        return {}

    def _render(self, begun: Manifest | None) -> None:
        from egopose.synthesis import generator  # Embree and trimesh are slow to import

        wanted = self.options.model_dump(exclude={"render"}, exclude_none=True)
        if self.options.camera:
            wanted["camera"] = find_camera(self.options.camera)
        if begun is None:
            generator.synthesize(self.root, **wanted)
        elif self.options.motions or not begun.motions:
            stored = begun.model_dump(exclude={"format_version", "motions"}) | {
                "camera": begun.camera.camera()
            }
            generator.synthesize(self.root, **(stored | wanted))
