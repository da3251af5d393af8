"""Scoring an estimator on a data set."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch

from egopose.concurrency import prefetched
from egopose.datasets.reader import FrameRef, Index, Reader
from egopose.datasets.sample import UNLABELLED, Sample
from egopose.errors import EgoposeError, UnreadableFile
from egopose.evaluation.map_metrics import depth_errors, mask_iou
from egopose.evaluation.pose_metrics import POSE_METRICS
from egopose.evaluation.scene_metrics import SCENE_METRICS, visibility
from egopose.evaluation.scores import METRICS, Scores, score_poses
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.resampling import image_size, resample
from egopose.geometry.skeleton import JOINT_COUNT
from egopose.prediction import Frame, Maps, Prediction, Predictor
from egopose.synthesis.layout import Split
from egopose.terminal import progress, say

SceneChoice = Literal["predicted", "true", "none", "shuffled"]
Measured = dict[str, Any]
BATCH = 8
_NO_POSE = np.full((JOINT_COUNT, 3), np.nan, np.float32)


@dataclass(frozen=True)
class Protocol:
    reader: Reader[Any]
    split: Split = "test"
    metrics: tuple[str, ...] = ()
    """By default, all that the model and the labels allow."""
    scene: SceneChoice = "predicted"
    gives_height: bool = False
    limit: int | None = None

    def __post_init__(self) -> None:
        unaligned = [name for name in self.metrics if name == "mpjpe" or name in SCENE_METRICS]
        if unaligned and not self.reader.joints_in_camera_frame:
            raise EgoposeError(
                f"{self.reader.name}'s labels are not in the camera's frame, so {unaligned[0]} would mean nothing; "
                "use pa_mpjpe or ba_mpjpe."
            )

    def run(self, predictor: Predictor, mean_pose: Sequence[Sequence[float]] | None = None) -> Scores:
        return self.collect(self.measure(predictor), mean_pose)

    def measure(self, predictor: Predictor, share: slice = np.s_[:]) -> dict[int, Measured]:
        """By each frame's place. `share` picks whole batches, so that sharing the work changes no result."""
        rows: dict[int, Measured] = {}
        for batch in self._batches(self._index(), share):
            for error in (item for item in batch if isinstance(item, UnreadableFile)):
                say(f"Skipping a frame: {error}")
            loaded = [item for item in batch if not isinstance(item, UnreadableFile)]
            predictions = predictor.predict([frame for _, _, frame in loaded])
            rows |= {
                place: self._measure(sample, found)
                for (place, sample, _), found in zip(loaded, predictions, strict=True)
            }
        return rows

    def collect(self, measured: dict[int, Measured], mean_pose: Sequence[Sequence[float]] | None) -> Scores:
        index, places = self._index(), sorted(measured)
        frames, rows = [index.frames[place] for place in places], [measured[place] for place in places]
        skipped = index.skipped + Counter({"unreadable files": len(index.frames) - len(frames)})
        if not frames:
            raise EgoposeError(f"No {self.split} frame at {self.reader.root} can be read; download it again.")

        def column(name: str, missing: Any = np.nan) -> np.ndarray:
            return np.array([row.get(name, missing) for row in rows])

        values = {name: column(name) for name in METRICS if name not in POSE_METRICS}
        references = {"ground_truth": {name: column(f"true_{name}") for name in SCENE_METRICS}}
        if "joints" in rows[0]:
            truth = np.array([_NO_POSE if frame.joints is None else frame.joints for frame in frames])
            names = [name for name in POSE_METRICS if name != "mpjpe" or self.reader.joints_in_camera_frame]
            values = score_poses(column("joints"), truth, names) | values
            if mean_pose is not None:
                references["mean_pose"] = score_poses(np.broadcast_to(mean_pose, truth.shape), truth, names)
        return Scores(
            [frame.name for frame in frames],
            [frame.sequence for frame in frames],
            self._chosen(values),
            references,
            column("visibility", [""] * JOINT_COUNT) if any("visibility" in row for row in rows) else None,
            skipped,
        )

    def _index(self) -> Index:
        index = self.reader.index(self.split)
        if self.metrics and set(self.metrics) <= set(POSE_METRICS):
            index = index.having(["joints"])
        if self.scene in ("true", "shuffled"):
            index = index.having(["scene_depth"])
        if not index.frames:
            raise EgoposeError(f"The {self.split} split of {self.reader.root} has {index.summary()}.")
        if self.gives_height and any(frame.body_height is None for frame in index.frames):
            raise EgoposeError(f"{self.reader.name} does not say how tall its wearers are; evaluate without.")
        index = index.thinned(self.limit)
        if self.scene == "shuffled" and len(index.frames) == 1:
            raise EgoposeError("A single frame has no other's scene to be shuffled with; evaluate more frames.")
        return index

    def _batches(self, index: Index, share: slice) -> Iterator[list[tuple[int, Sample, Frame] | UnreadableFile]]:
        frames = index.frames
        needs_scene = self.scene == "true" or not self.metrics or not set(self.metrics) <= set(POSE_METRICS)

        def load(place: int) -> tuple[int, Sample, Frame] | UnreadableFile:
            try:
                reference = frames[place]
                sample = self.reader.load(reference if needs_scene else replace(reference, scene_depth=None))
                # Half the list away, since the next frame would show nearly the same scene.
                scene = self._scene(sample, frames[(place + len(frames) // 2) % len(frames)])
            except UnreadableFile as error:
                return error
            height = sample.body_height if self.gives_height else None
            return place, sample, Frame(sample.image, sample.camera, scene, height)

        starts = range(0, len(frames), BATCH)[share]
        batches = prefetched(lambda start: list(map(load, range(len(frames))[start : start + BATCH])), starts)
        yield from progress(batches, "Evaluating", len(starts))

    def _scene(self, sample: Sample, other: FrameRef) -> Maps | None:
        match self.scene:
            case "true":
                return sample.maps()
            case "shuffled":
                return self.reader.load(other).maps()
            case "none":
                empty = np.full((8, 8), MAX_DEPTH, np.float32)
                return Maps(sample.camera, empty == 0, empty, empty)
        return None

    def _measure(self, sample: Sample, prediction: Prediction) -> dict[str, Any]:
        """What needs the frame's maps. Poses are scored later, all at once."""
        row: dict[str, Any] = {} if prediction.joints is None else {"joints": prediction.joints.numpy()}
        row["depth_too_sparse"] = prediction.depth_too_sparse
        wanted = set(self.metrics or METRICS)
        if self.scene == "predicted" and wanted - {*POSE_METRICS, *SCENE_METRICS}:
            row |= _map_scores(sample, prediction.maps)
        if sample.joints is None or prediction.joints is None or not self.reader.joints_in_camera_frame:
            return row
        truth = torch.from_numpy(sample.joints)
        with_body = None if sample.depth_with_body is None else torch.from_numpy(sample.depth_with_body)
        row["visibility"] = visibility(truth, with_body, sample.camera)
        if sample.scene_depth is not None:
            both = torch.stack([prediction.joints, truth])
            scene = torch.from_numpy(sample.scene_depth).expand(2, -1, -1)
            for name in wanted & set(SCENE_METRICS):
                row[name], row[f"true_{name}"] = SCENE_METRICS[name](both, scene, sample.camera).float().tolist()
        return row

    def _chosen(self, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        measured = {name: column for name, column in values.items() if np.isfinite(column).any()}
        if absent := [name for name in self.metrics if name not in measured] or not measured:
            what = absent[0] if isinstance(absent, list) else "anything"
            raise EgoposeError(
                f"This model, with the {self.scene} scene, and the labels of {self.reader.name} do not give {what}."
            )
        return {name: measured[name] for name in self.metrics or measured}


def _map_scores(sample: Sample, predicted: Maps) -> dict[str, float]:
    """At the label's resolution, over the part of the frame that the model looks at."""

    def pair(ours: np.ndarray, truth: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        camera = sample.camera.resized(image_size(truth))
        moved = predicted.moved(ours, camera)
        looked_at = resample(np.ones_like(ours), predicted.camera, camera) if ours.dtype == bool else moved > 0
        return torch.from_numpy(moved)[None], torch.from_numpy(truth * looked_at)[None]

    body, scores = sample.maps().mask, {}
    if predicted.mask is not None and body is not None:
        ours, truth = pair(predicted.mask, body)
        scores["iou"] = mask_iou(ours & torch.as_tensor(sample.mask != UNLABELLED), truth)
    depths = {
        "": (predicted.scene_depth, sample.scene_depth),
        "_with_body": (predicted.depth_with_body, sample.depth_with_body),
    }
    if body is not None and sample.scene_depth is not None:
        covered = resample(body, sample.camera, sample.camera.resized(image_size(sample.scene_depth)))
        depths["_behind_body"] = (predicted.scene_depth, sample.scene_depth * covered)
    for where, (estimate, label) in depths.items():
        if estimate is not None and label is not None:
            if not np.isfinite(estimate).all():
                raise EgoposeError("A predicted depth map is not finite; leaving parts out would flatter the score.")
            scores |= {name + where: error for name, error in depth_errors(*pair(estimate, label)).items()}
    return {name: value.item() for name, value in scores.items()}
