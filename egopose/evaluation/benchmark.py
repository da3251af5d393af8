"""EgoBody's benchmark: any method's bodies against the interactee's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from rich.table import Table

from egopose.bodies.model import Bodies
from egopose.concurrency import prefetched
from egopose.datasets.interactee import InteracteeReader
from egopose.datasets.reader import FrameRef
from egopose.errors import EgoposeError
from egopose.evaluation.body_metrics import BODY_METRICS, body_errors
from egopose.evaluation.scores import Scores
from egopose.evaluation.statistics import frame_sharpness, readable_image
from egopose.geometry.camera import Camera
from egopose.geometry.resampling import image_size
from egopose.io.images import Rgb
from egopose.recordings.detections import Box
from egopose.synthesis.layout import Split
from egopose.terminal import progress, table

PUBLISHED = {
    "CMR": (200.7, 109.6, 218.7, 136.8),
    "SPIN": (182.8, 116.6, 187.3, 123.8),
    "LGD": (158.0, 99.9, 168.3, 106.0),
    "METRO": (153.1, 98.4, 164.6, 106.5),
    "PARE": (123.0, 83.8, 131.4, 89.7),
    "EFT": (123.9, 78.4, 135.0, 86.0),
    "SPIN, fine-tuned": (106.5, 67.1, 120.9, 78.3),
    "METRO, fine-tuned": (98.5, 66.9, 110.5, 76.8),
    "EFT, fine-tuned": (102.1, 64.8, 116.1, 74.8),
}
_TRUNCATION = {0: "0% of joints outside", 1e-9: "1–25%", 0.2501: "26–50%", 0.5001: "51–100%"}
_DISTANCE = {0: "0–1.5 m", 1.5: "1.5–2 m", 2: "2–2.5 m", 2.5: "over 2.5 m"}
_BLUR = ("blurriest third", "middle third", "sharpest third")

Estimate = Callable[[Rgb, Camera, Box], Bodies]


@dataclass(frozen=True)
class Benchmark:
    reader: InteracteeReader[Any]
    split: Split = "test"
    metrics: tuple[str, ...] = ()
    limit: int | None = None
    measures_blur: bool = False
    """It takes a reading of every image."""

    def __post_init__(self) -> None:
        if not self.reader.joints_in_camera_frame and set(self.metrics) - {"pa_mpjpe"}:
            raise EgoposeError(f"{self.reader.name} has only joints, in the world's frame; use pa_mpjpe.")

    def frames(self) -> list[FrameRef]:
        index = self.reader.index(self.split)
        if not index.frames:
            raise EgoposeError(f"The {self.split} split of {self.reader.root} has {index.summary()}.")
        return index.thinned(self.limit).frames

    def estimated(self, estimate: Estimate) -> Iterator[tuple[FrameRef, Bodies]]:
        for frame, image in prefetched(lambda frame: (frame, readable_image(frame)), self.frames()):
            if image is not None and frame.box:
                yield frame, estimate(image, self.reader.camera_of(frame, image_size(image)), frame.box)

    def score(
        self, bodies: Iterable[tuple[FrameRef, Bodies]], mean_pose: Sequence[Sequence[float]] | None = None
    ) -> Scores:
        frames, rows = [], []
        for frame, predicted in progress(bodies, "Evaluating", len(self.frames())):
            truth = self.reader.truth(frame)
            _require_alike(predicted, truth)
            frames.append(frame)
            rows.append(body_errors(predicted, truth))
        if not frames:
            raise EgoposeError(f"No prediction is of a {self.split} frame; name them as in {self.frames()[0].name}.")
        given = [name for name in rows[0] if all(name in row for row in rows)]
        if absent := [name for name in self.metrics if name not in given]:
            raise EgoposeError(
                f"{absent[0]} needs vertices, and these predictions give only joints of the labels' model."
            )
        values = {name: torch.cat([row[name] for row in rows]).numpy() for name in self.metrics or given}
        joints = torch.from_numpy(np.array([frame.body.joints for frame in frames if frame.body]))
        references = {}
        if mean_pose is not None:
            both = (Bodies(points, points[:, :0]) for points in (torch.tensor(mean_pose).expand_as(joints), joints))
            references["mean_pose"] = {name: errors.numpy() for name, errors in body_errors(*both).items()}
        skipped = self.reader.index(self.split).skipped.copy()
        skipped["no prediction"] = len(self.frames()) - len(frames)
        names, sequences = [frame.name for frame in frames], [frame.sequence for frame in frames]
        return Scores(names, sequences, values, references, skipped=+skipped, groups=self._groups(frames, joints))

    def _groups(self, frames: list[FrameRef], joints: torch.Tensor) -> dict[str, list[str]]:
        groups = {}
        if self.reader.joints_in_camera_frame:
            cameras = [frame.camera or self.reader.camera for frame in frames]
            inside = torch.stack([camera.locate(body)[1] for camera, body in zip(cameras, joints, strict=True)])
            groups["truncation"] = _binned((~inside).double().mean(1).numpy(), _TRUNCATION)
            groups["distance"] = _binned(joints[:, 0].norm(dim=-1).numpy(), _DISTANCE)
        if self.measures_blur:
            measured = progress(prefetched(frame_sharpness, frames), "Measuring blur", len(frames))
            sharpness = np.array(list(measured))
            ranks, known = sharpness.argsort().argsort(), np.isfinite(sharpness).sum()  # NaN sorts last
            groups["blur"] = [_BLUR[rank * len(_BLUR) // known] if rank < known else "unreadable" for rank in ranks]
        return groups


def published_table() -> Table:
    return table(["method", *BODY_METRICS], [[name, *map(str, row)] for name, row in PUBLISHED.items()])


def _binned(values: np.ndarray, names_by_start: dict[float, str]) -> list[str]:
    return [list(names_by_start.values())[n - 1] for n in np.digitize(values, list(names_by_start))]


def _require_alike(predicted: Bodies, truth: Bodies) -> None:
    (joints, vertices), (true_joints, true_vertices) = (
        (b.joints.shape[1], b.vertices.shape[1]) for b in (predicted, truth)
    )
    if not true_joints <= joints <= 24 or (vertices and true_vertices and vertices != true_vertices):
        raise EgoposeError(
            f"The predictions have {joints} joints and {vertices:,} vertices, and the labels {true_joints} and "
            f"{true_vertices:,}; give {true_joints} to 24 joints in SMPL's order, and vertices only "
            "of the labels' body model, which EgoBody's option body_model chooses."
        )
