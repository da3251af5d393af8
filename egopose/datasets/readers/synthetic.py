"""What `egopose synthesize` writes."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from egopose.datasets.reader import FrameRef, Reader
from egopose.errors import EgoposeError
from egopose.io.arrays import read_arrays
from egopose.io.calibration import StoredCamera, find_camera
from egopose.io.images import DepthMap, read_raw
from egopose.io.records import Record, read_versioned
from egopose.synthesis import layout
from egopose.synthesis.layout import Manifest, Mount, Split, sequence_folder, split_of

if TYPE_CHECKING:
    from egopose.datasets.cache import TrainingSize
    from egopose.datasets.rendered import RenderedFrames


class Options(Record):
    """How to render a set that is not there yet. One that is must agree with those that are given."""

    render: bool = False
    endless: bool = False
    """Train on new sequences, rendered as they are needed, instead of on those on disk."""
    frames: int | None = None
    seed: int | None = None
    camera: str | None = None
    motions: Path | None = None
    scenes: Path | None = None
    scene_up: layout.UpAxis | None = None
    height: int | None = None
    fps: float | None = None
    sequence_frames: int | None = None
    mount: Mount | None = None
    vary_lens: bool | None = None
    rare_postures: bool | None = None
    vary_motions: bool | None = None
    wearer: bool | None = None


class SyntheticReader(Reader[Options]):
    options_type = Options

    def open(self) -> None:
        self._render(())
        if not (self.root / layout.MANIFEST).exists():
            raise EgoposeError(
                f"{self.root} has no {layout.MANIFEST}; make it with `egopose synthesize --out {self.root}`."
            )
        self.manifest = read_versioned(Manifest, self.root / layout.MANIFEST)
        self.camera = self.manifest.camera.camera()

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        folders = [sequence_folder(self.root, n) for n in range(self.manifest.sequences) if split_of(n) == split]
        if not all(folder.is_dir() for folder in folders):
            self._render((split,))
        if absent := sum(not folder.is_dir() for folder in folders):
            raise EgoposeError(
                f"{self.root} lacks {absent:,} {split} sequences; run the `egopose synthesize` that began it again."
            )
        for folder in folders:
            yield from self._frames_in(folder, skipped)

    def _frames_in(self, folder: Path, skipped: Counter[str]) -> Iterator[FrameRef]:
        required = ("joints", "body_height", "world_from_camera")
        labels = read_arrays(folder / layout.LABELS, required, optional=("lens_change",))
        camera = layout.changed_camera(self.camera, tuple(labels["lens_change"])) if self.manifest.vary_lens else None
        present = {kind: set(folder.glob(f"{kind}/*")) for kind in layout.SUFFIXES}
        floors = layout.floor_points(labels["world_from_camera"])
        for number, joints in enumerate(labels["joints"]):
            files = {kind: layout.frame_file(folder, kind, number) for kind in present}
            found: dict[str, Any] = {kind: file for kind, file in files.items() if file in present[kind]}
            if "image" not in found:
                skipped["no image"] += 1
                continue
            yield FrameRef(
                folder.name,
                number,
                joints=joints if self.manifest.wearer else None,
                body_height=float(labels["body_height"]),
                floor=floors[number],
                camera=camera,
                **found,
            )

    def endless_frames(self, size: TrainingSize) -> RenderedFrames | None:
        if not self.options.endless:
            return None
        from egopose.datasets.rendered import RenderedFrames
        from egopose.synthesis.sources import Sources

        sources = Sources.find(self.options.motions, self.options.scenes)
        given = sources.motion_checksums(), sources.scene_checksums(self.manifest.scene_up)
        if given != (self.manifest.motions, self.manifest.scenes):
            raise EgoposeError(f"{self.root} was begun with other motions or scenes; give those in data.options.")
        return RenderedFrames(self.manifest, sources, size, self.index("train"))

    def decoding_options(self) -> dict[str, Any]:
        return {"endless": True} if self.options.endless else {}

    def read_mask(self, path: Path) -> np.ndarray:
        return (read_raw(path) > 0).view(np.uint8)

    def read_depth(self, path: Path) -> DepthMap:
        return read_raw(path).astype(np.float32) / layout.DEPTH_STEPS_PER_METRE

    def _render(self, splits: tuple[Split, ...]) -> None:
        if not self.options.render:
            return
        from egopose.synthesis import generator  # Embree and trimesh are slow to import

        wanted = {
            name: value for name, value in self.options if value is not None and name not in ("render", "endless")
        }
        if self.options.camera:
            wanted["camera"] = find_camera(self.options.camera)
        if (self.root / layout.MANIFEST).exists():
            begun = read_versioned(Manifest, self.root / layout.MANIFEST)
            stored = {name: value for name, value in begun if name not in ("format_version", "motions", "scenes")}
            if (begun.motions and not self.options.motions) or (begun.scenes and not self.options.scenes):
                given = wanted | ({"camera": StoredCamera.of(wanted["camera"])} if self.options.camera else {})
                if changed := [name for name, value in stored.items() if given.get(name, value) != value]:
                    raise EgoposeError(
                        f"{self.root} holds a data set with other {' and '.join(changed)}; choose another folder, "
                        "or to grow it, give the motions and scenes that it was begun with."
                    )
                return  # only the command that began it knows where its files are
            wanted = stored | {"camera": begun.camera.camera()} | wanted
        generator.synthesize(self.root, **wanted, splits=splits)
