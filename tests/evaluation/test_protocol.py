from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from egopose.datasets.reader import FrameRef, Index
from egopose.datasets.registry import open_dataset
from egopose.datasets.sample import UNLABELLED, Sample
from egopose.errors import EgoposeError, UnreadableFile
from egopose.evaluation.protocol import Protocol
from egopose.evaluation.report import compare, summarise
from egopose.geometry.camera import PinholeCamera
from egopose.prediction import Maps, Prediction


class Oracle:
    """Answers with the labels, with the neck 15 cm off and the scene a tenth too far."""

    def __init__(self, reader, neck_error=0.15):
        self.samples = {s.image.tobytes(): s for s in map(reader.load, reader.index("test").frames)}
        self.neck_error, self.given = neck_error, []

    def predict(self, frames):
        predictions = []
        for frame in frames:
            sample = self.samples[frame.image.tobytes()]
            self.given.append((frame.scene, sample))
            joints = torch.tensor(sample.joints)
            joints[0, 0] += self.neck_error
            maps = replace(sample.maps(), scene_depth=1.1 * sample.scene_depth)
            predictions.append(Prediction(joints, None, None, maps))
        return predictions


@pytest.fixture
def reader(synthetic):
    return open_dataset("synthetic", synthetic)


def test_known_errors_come_out(reader):
    report = summarise(Protocol(reader).run(Oracle(reader), mean_pose=np.zeros((15, 3))))
    expected = {"mpjpe": 10, "iou": 1, "abs_rel": 0.1, "abs_rel_behind_body": 0.1, "delta": 1, "abs_rel_with_body": 0}
    assert {name: report["metrics"][name] for name in expected} == pytest.approx(expected, abs=2e-3)
    assert report["frames"] == 8
    assert report["by_joint"]["mpjpe"]["neck"] == pytest.approx(150)
    assert report["by_sequence"]["mpjpe"] == pytest.approx({"000001": 10, "000011": 10})
    assert {"visible", "hidden"} <= set(report["by_visibility"]["mpjpe"])
    assert report["references"]["mean_pose"]["mpjpe"] > 500
    assert report["references"]["ground_truth"]["contact"] == report["metrics"]["contact"] > 0.5


def test_a_paired_comparison(reader):
    first, second = (Protocol(reader, metrics=("mpjpe",)).run(Oracle(reader, error)) for error in (0.15, 0.45))
    paired = compare(first, second)["mpjpe"]
    assert (paired["other"], paired["difference"], *paired["interval"]) == pytest.approx((30, -20, -20, -20))


@pytest.mark.parametrize("scene", ["predicted", "true", "none", "shuffled"])
def test_the_scene_can_be_switched(reader, scene):
    oracle = Oracle(reader)
    Protocol(reader, metrics=("mpjpe",), scene=scene).run(oracle)
    for given, sample in oracle.given:
        assert (given is None) == (scene == "predicted")
        if given:
            assert np.array_equal(given.scene_depth, sample.scene_depth) == (scene == "true")
            assert (given.scene_depth == 10).all() == (scene == "none")


CAMERA = PinholeCamera.create((5, 5), (50, 50), (2, 2))
POSE = np.tile(np.float32([0, 0, 1]), (15, 1))


def columns(*values, dtype=np.float32):
    return np.tile(np.array(values, dtype), (5, 1))


def frame_with(joints=POSE, **labels):
    return Sample(np.zeros((5, 5, 3), np.uint8), CAMERA, joints, **labels)


class InMemory:
    """A reader with a sequence for each sample. None is a damaged frame."""

    name = root = "memory"
    joints_in_camera_frame = True

    def __init__(self, *samples):
        self.samples = samples

    def index(self, split):
        labels = ((s.joints, s.body_height) if s else (POSE, None) for s in self.samples)
        return Index(
            [
                FrameRef(str(n), n, Path("image"), joints, scene_depth=Path("depth"), body_height=height)
                for n, (joints, height) in enumerate(labels)
            ]
        )

    def load(self, frame):
        if not self.samples[frame.number]:
            raise UnreadableFile("damaged")
        return self.samples[frame.number]


class Constant:
    def __init__(self, joints=POSE, maps=None):
        self.answer, self.given = Prediction(torch.from_numpy(joints), None, None, maps or Maps(CAMERA)), []

    def predict(self, frames):
        self.given += frames
        return [self.answer] * len(frames)


def test_maps_are_scored_where_the_model_looks_and_the_labels_know():
    sample = frame_with(mask=columns(1, 1, 0, UNLABELLED, 1, dtype=np.uint8), scene_depth=columns(2, 2, 2, 2, 2))
    # The model's view lacks the last column.
    view, mask, depth = CAMERA.cropped(0, 0, (4, 5)), columns(1, 0, 1, 1, dtype=bool), columns(3, 2.2, 2, 2)
    scores = Protocol(InMemory(sample)).run(Constant(maps=Maps(view, mask, None, depth, interpolates=False)))
    expected = {"iou": 1 / 3, "abs_rel": 0.15, "abs_rel_behind_body": 0.3}
    assert {name: scores.values[name].item() for name in expected} == pytest.approx(expected)


def test_the_prediction_meets_the_bare_scene_and_the_truth_says_what_is_hidden():
    sample = frame_with(scene_depth=columns(*[1.02] * 5), depth_with_body=columns(*[0.9] * 5))
    scores = Protocol(InMemory(sample)).run(Constant(2 * POSE))
    for name in ("non_penetration", "contact"):
        assert (scores.values[name].item(), scores.references["ground_truth"][name].item()) == (0, 1)
    assert set(scores.visibility.flat) == {"visible"}


def test_a_damaged_frame_shifts_no_other_frames_truth():
    scores = Protocol(InMemory(frame_with(), None, frame_with(1.5 * POSE))).run(Constant())
    assert scores.sequences == ["0", "2"] and scores.skipped == {"unreadable files": 1}
    assert scores.values["mpjpe"].mean(1) == pytest.approx([0, 500])


def test_a_limit_spreads_its_frames_evenly():
    assert Protocol(InMemory(*[frame_with()] * 6), limit=3).run(Constant()).sequences == ["0", "2", "4"]


def test_a_shuffled_scene_is_that_of_the_frame_half_the_list_away():
    samples, model = (frame_with(scene_depth=columns(*[n] * 5)) for n in (1, 2, 3, 4)), Constant()
    Protocol(InMemory(*samples), scene="shuffled").run(model)
    assert [frame.scene.scene_depth[0, 0] for frame in model.given] == [3, 4, 1, 2]
    with pytest.raises(EgoposeError, match="single frame"):
        Protocol(InMemory(frame_with(), frame_with()), scene="shuffled", limit=1).run(model)


def test_depth_that_is_not_finite_is_refused():
    model = Constant(maps=Maps(CAMERA, scene_depth=columns(2, 2, np.nan, np.nan, np.nan)))
    with pytest.raises(EgoposeError, match="not finite"):
        Protocol(InMemory(frame_with(scene_depth=columns(*[2] * 5)))).run(model)


def test_the_model_is_told_the_height_only_on_request():
    model = Constant()
    for gives_height in (False, True):
        Protocol(InMemory(frame_with(body_height=1.8)), gives_height=gives_height).run(model)
    assert [frame.body_height for frame in model.given] == [None, 1.8]
