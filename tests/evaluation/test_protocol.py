from dataclasses import replace

import numpy as np
import pytest
import torch

from egopose.datasets.registry import open_dataset
from egopose.evaluation.protocol import Protocol
from egopose.evaluation.report import compare, summarise
from egopose.prediction import Prediction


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
