"""Synthetic training frames without end, straight from the renderer."""

from dataclasses import dataclass, field
from typing import Any

from egopose.datasets.cache import TrainingSize
from egopose.datasets.reader import Index
from egopose.datasets.sample import Sample
from egopose.io.images import decode, encode
from egopose.synthesis.generator import Take
from egopose.synthesis.layout import HELD_OUT_SEQUENCES, Manifest, floor_points
from egopose.synthesis.sources import Sources


@dataclass
class RenderedFrames:
    """The sequences that come after those of a set on disk. Read them in order: one is kept at a time."""

    manifest: Manifest
    sources: Sources
    size: TrainingSize
    index: Index
    """Of the set on disk, which stands for these frames wherever a list is needed."""
    _latest: dict[int, list[Sample]] = field(default_factory=dict)

    def __getitem__(self, place: int) -> Sample:
        sequence, frame = divmod(place, self.manifest.sequence_frames)
        if sequence not in self._latest:
            self._latest = {sequence: self._render(max(self.manifest.sequences, HELD_OUT_SEQUENCES) + sequence)}
        return self._latest[sequence][frame]

    def __getstate__(self) -> dict[str, Any]:
        """Without the index, as `CachedFrames` goes to workers."""
        return self.__dict__ | {"index": Index([])}

    def _render(self, sequence: int) -> list[Sample]:
        take = Take(self.manifest, self.sources, sequence, self.manifest.sequence_frames)
        joints, floors = take.staging.joints().astype("float32"), floor_points(take.staging.world_from_camera)
        samples = (
            Sample(
                decode(encode(frame.image, ".jpg", take.renderer.sensor.jpeg_quality)),
                take.camera,
                joints[number] if self.manifest.wearer else None,
                frame.people,
                frame.depth_with_body,
                frame.scene_depth,
                take.staging.outfit.body.height,
                floors[number],
            )
            for number, frame in enumerate(take.frames())
        )
        return [self.size.apply(sample) for sample in samples]
