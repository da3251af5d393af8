"""What a data set's reader provides: a list of frames for each split, and their samples."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Float32

from egopose.datasets.layouts import HeldOut, require_metres
from egopose.datasets.sample import BodyLabels, Label, Sample
from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera
from egopose.geometry.depth import clean_depth
from egopose.geometry.resampling import image_size
from egopose.io.images import DepthMap, read_exr, read_rgb
from egopose.io.records import Record, validate
from egopose.models.crops import Crop
from egopose.models.framing import fit_camera
from egopose.synthesis.layout import Split

SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class FrameRef:
    """A frame's small labels, and where its large ones are."""

    sequence: str
    number: int
    image: Path
    joints: Float32[np.ndarray, "15 3"] | None = None
    mask: Path | None = None
    depth_with_body: Path | None = None
    scene_depth: Path | None = None
    body_height: float | None = None
    floor: Float32[np.ndarray, "3"] | None = None
    camera: Camera | None = None
    """Where it differs from the reader's."""
    depth_scale: float = 1.0
    box: tuple[float, float, float] | None = None
    """The centre and side of a square about the other person, whose labels are `body`."""
    body: BodyLabels | None = None

    @property
    def name(self) -> str:
        return f"{self.sequence}/{self.image.name}"

    def cropped_body(self) -> BodyLabels | None:
        """In the frame of the crop about `box`."""
        if not (self.body and self.box and self.camera):
            return self.body
        return self.body.turned(Crop.around(self.camera, self.box).source_from_crop.T)

    def files(self) -> list[Path | None]:
        return [self.image, self.mask, self.depth_with_body, self.scene_depth]


@dataclass(frozen=True)
class Index:
    frames: list[FrameRef]
    skipped: Counter[str] = field(default_factory=Counter)
    """How many frames were left out, by cause."""

    def having(self, labels: Sequence[Label]) -> Index:
        frames, skipped = [], self.skipped.copy()
        for frame in self.frames:
            if absent := next((label for label in labels if getattr(frame, label) is None), None):
                skipped[f"no {absent}"] += 1
            else:
                frames.append(frame)
        return Index(frames, skipped)

    def thinned(self, limit: int | None) -> Index:
        """At most `limit` frames, evenly spread."""
        if limit is None or limit >= len(self.frames):
            return self
        return Index([self.frames[n * len(self.frames) // limit] for n in range(limit)], self.skipped)

    def summary(self) -> str:
        causes = ", ".join(f"{count:,} with {cause}" for cause, count in self.skipped.items() if count)
        sequences = len({frame.sequence for frame in self.frames})
        return f"{len(self.frames):,} frames in {sequences:,} sequences" + (f"; skipped {causes}" if causes else "")


class Reader[OptionsType: Record](ABC):
    options_type: ClassVar[type[Record]] = Record
    splits: ClassVar[tuple[Split, ...]] = SPLITS
    joints_in_camera_frame: ClassVar[bool] = True
    camera: Camera
    """The calibration of a full frame."""

    def __init__(self, name: str, root: Path, options: Mapping[str, Any]) -> None:
        self.name, self.root = name, root
        self.options: OptionsType = validate(self.options_type, options, f"Options of {name}")  # type: ignore[assignment]
        self._indexes: dict[Split, Index] = {}
        self.open()

    @abstractmethod
    def open(self) -> None:
        """Find the data under `root`, and set `camera`."""

    @abstractmethod
    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        """Yield the usable frames, and count the others in `skipped` by cause."""

    def read_mask(self, path: Path) -> np.ndarray:
        raise NotImplementedError

    def read_depth(self, path: Path) -> DepthMap:
        """Metres along the ray. `load` then caps it, so "no surface" may be any huge value."""
        return read_exr(path)

    def camera_of(self, frame: FrameRef, size: tuple[int, int]) -> Camera:
        return fit_camera(frame.camera or self.camera, size, frame.image)

    def decoding_options(self) -> dict[str, Any]:
        """The options that may change what `load` makes of the same files."""
        return self.options.model_dump(mode="json", exclude_defaults=True, exclude={"camera", *HeldOut.model_fields})

    def missing(self, split: Split) -> Counter[str]:
        """Counts of what the download lacks, beyond the frames that are skipped."""
        return Counter()

    def index(self, split: Split) -> Index:
        if split not in self.splits:
            raise EgoposeError(f"{self.name} has no {split} split, only {' and '.join(self.splits)}.")
        if split not in self._indexes:
            skipped: Counter[str] = Counter()
            frames = list(self.list_frames(split, skipped))
            require_metres([frame.joints for frame in frames if frame.joints is not None], self.root)
            self._indexes[split] = Index(frames, skipped)
        return self._indexes[split]

    def load(self, frame: FrameRef) -> Sample:
        image = read_rgb(frame.image)

        def spanning(path: Path, values: np.ndarray) -> np.ndarray:
            if abs(values.shape[1] / values.shape[0] * len(image) / image.shape[1] - 1) > 0.02:
                raise EgoposeError(
                    "{} is {}×{} and its image {}×{}; a label must span the whole image.".format(
                        path, *image_size(values), *image_size(image)
                    )
                )
            return values

        def depth(path: Path | None) -> DepthMap | None:
            if path is None:
                return None
            with np.errstate(over="ignore"):  # "no surface" may be the largest float
                return clean_depth(spanning(path, self.read_depth(path)) * frame.depth_scale)

        return Sample(
            image,
            self.camera_of(frame, image_size(image)),
            frame.joints,
            spanning(frame.mask, self.read_mask(frame.mask)) if frame.mask else None,
            depth(frame.depth_with_body),
            depth(frame.scene_depth),
            frame.body_height,
            frame.floor,
        )

    def __getstate__(self) -> dict[str, Any]:
        """Worker processes get single frames to load, not the whole list."""
        return self.__dict__ | {"_indexes": {}}
