import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from egopose import JOINT_NAMES, EgoposeError
from egopose.inference import estimator
from egopose.inference.given_depth import Verdict
from tests.datasets import trees
from tests.training.shortcuts import quick, train

POSES = np.random.default_rng(0).normal(0, 0.3, (6, 15, 3))
FILES = ("--predictions", "p.npz", "--truth", "t.npz")


def report():
    return json.loads(Path("r.json").read_text())


def test_files_are_joined_on_frames_and_joint_names(cli):
    np.savez("t.npz", joints=POSES, frames=np.arange(6))
    rows = [4, 0, 2, 1]
    order = np.roll(np.arange(15), 4)  # a reversal would be its own inverse
    joints, names = POSES[rows][:, order] + (0.03, 0, 0.04), np.take(JOINT_NAMES, order)
    np.savez("p.npz", joints=joints, frames=list(map(str, rows)), joint_names=names)
    finished = cli("eval", *FILES, "--metric", "mpjpe", "--metric", "BA-MPJPE", "--json", "r.json", "--by", "joint")
    assert report()["metrics"] == pytest.approx({"mpjpe": 50, "ba_mpjpe": 0}, abs=1e-6)
    assert "skipped 2 with no prediction" in finished.out and "left_toe" in finished.out


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"joints": POSES[:5]}, "5 poses"),
        ({"joints": POSES * 1000}, "metres"),
        ({"joints": POSES * np.nan}, "not finite"),
        ({"joints": POSES[:, :14]}, "(frames, 15, 3)"),
        ({"joints": POSES, "frames": [1, 1, 2, 3, 4, 5]}, "2 times"),
        ({"joints": POSES, "frames": np.arange(10, 16)}, "share no frame"),
        ({"poses": POSES}, "no array 'joints'"),
        ({"joints": np.array([{}], object)}, "plain arrays"),
    ],
)
def test_bad_files_are_named(cli, arrays, cause):
    np.savez("t.npz", joints=POSES, frames=np.arange(6))
    np.savez("p.npz", **arrays)
    assert cli("eval", *FILES, ok=False).fails_with(cause)


def test_json_replaces_only_a_report(cli):
    for name in ("p.npz", "t.npz"):
        np.savez(name, joints=POSES)
    for _ in range(2):
        cli("eval", *FILES, "--json", "r.json")
    assert cli("eval", *FILES, "--json", "t.npz", ok=False).fails_with("t.npz", "not an earlier report")
    assert cli("eval", *FILES, "--metric", "mpjp", ok=False).fails_with("Did you mean mpjpe")


def test_the_newest_complete_model_is_the_default(cli, synthetic, small_model):
    data = ("--root", synthetic, "--metric", "mpjpe")
    assert "bundled" in cli("eval", *data).out
    shutil.copytree(small_model.path.parent, "checkpoints")
    Path("checkpoints/card.json").write_text('{"of": "another program"}')
    out = cli("eval", *data, "--by", "sequence", "--by", "visibility").out
    assert all(text in out for text in (small_model.path.name, "float32", "Split: test", "mean pose", "000011"))


def test_the_mean_pose_model_scores_its_baseline(cli, synthetic, small_model, samples, tmp_path):
    model = train(synthetic, tmp_path, "model=mean_pose")
    np.testing.assert_allclose(model.card.mean_pose, np.mean([s.joints for s in samples], 0), atol=1e-6)
    cli("eval", "--weights", model.path, "--root", synthetic, "--json", "r.json", "--compare", small_model.path)
    assert report()["metrics"]["mpjpe"] == pytest.approx(report()["references"]["mean_pose"]["mpjpe"])
    assert report()["comparison"]["mpjpe"]["difference"] < 0
    assert cli("eval", "--weights", model.path, "--root", synthetic, "--metric", "iou", ok=False).fails_with("iou")


def test_the_ablation_trains_what_is_missing_and_shares_the_rest(cli, synthetic, tmp_path):
    out = cli("ablation", *quick(synthetic, tmp_path), "--json", "r.json").out
    rows = report()["rows"]
    assert len({row["model"] for row in rows.values()}) == 8
    assert len(list(Path("checkpoints").iterdir())) == 8 + 5
    assert all(row["frames"] == 8 and row["metrics"]["pa_mpjpe"] > 0 for row in rows.values())
    assert "76.50" in out and "xR-egopose+Depth" in out


def test_files_lend_their_sequences_and_say_what_they_share(cli):
    names = [f"{n // 2}/{n}" for n in range(6)]
    np.savez("t.npz", joints=POSES), np.savez("p.npz", joints=1.1 * POSES, frames=names)
    cli("eval", *FILES, "--json", "r.json")
    assert list(report()["by_sequence"]["mpjpe"]) == ["0", "1", "2"]
    np.savez("t.npz", joints=POSES, frames=names), np.savez("few.npz", joints=POSES[:4], frames=names[:4])
    cli("eval", *FILES, "--json", "r.json", "--compare", "few.npz")
    assert report()["comparison"]["mpjpe"]["frames"] == 4
    assert cli("eval", *FILES, "--limit", 3, ok=False).fails_with("--limit", "no effect")


def test_the_ablation_keeps_the_trainings_options_for_its_own_data(cli, samples, monkeypatch):
    def held_out(overrides, protocol):
        raise EgoposeError(str({frame.sequence for frame in protocol.reader.index("val").frames}))

    trees.sceneego(Path("elsewhere"), samples)
    monkeypatch.setattr("egopose.ablation.run_ablation", held_out)
    for name in ("diogo1", "jian1"):
        overrides = "data=sceneego", "data.root=elsewhere", f"+data.options.validation_sequences=[{name}]"
        assert cli("ablation", *overrides, "--data", "sceneego", ok=False).fails_with(name)


def test_files_in_two_orders_are_not_compared_on_a_truth_without_names(cli, samples):
    joints, names = np.array([sample.joints for sample in samples[:4]]), list("abcd")
    np.savez("truth.npz", joints=joints)
    np.savez("a.npz", joints=joints, frames=names)
    np.savez("b.npz", joints=joints[::-1], frames=names[::-1])
    command = "eval", "--predictions", "a.npz", "--truth", "truth.npz", "--compare", "b.npz"
    assert cli(*command, ok=False).fails_with("differ in their `frames`")


def test_a_hint_that_the_model_ignores_is_named(cli, synthetic, tmp_path):
    cli("train", "model=mean_pose", *quick(synthetic, tmp_path))
    out = cli("eval", "--root", synthetic, "--height", "--scene", "true", "--metric", "mpjpe").out
    assert "Height: given, but this model takes none" in out and "Scene: true, but this model takes none" in out


def test_the_models_own_scene_never_stands_in_unsaid(cli, synthetic, monkeypatch):
    def scored(scene):
        cli("eval", "--root", synthetic, "--limit", 2, "--metric", "mpjpe", "--scene", scene, "--json", "r.json")
        return report()

    monkeypatch.setattr(estimator, "without_wearer_or_holes", lambda *maps: Verdict.TOO_SPARSE)
    sparse, shuffled = scored("true"), scored("shuffled")
    assert "the model's own in 2 frames" in sparse["scene"] and shuffled["scene"] == "shuffled"
    assert shuffled["metrics"] != sparse["metrics"]
