import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from egopose.bodies.skeleton import BODY_25
from egopose.datasets.registry import open_dataset
from egopose.evaluation.replay import draw_recording
from egopose.geometry.rigid import moved, vector_to_rigid
from egopose.io.images import read_raw, read_rgb
from egopose.recordings.recording import Recording
from egopose.recordings.release import read_release
from egopose.viz.bodies import GAZE_COLOUR
from tests.bodies.model_files import model_arrays


def recording_of(release, model="smplx"):
    return next(open_dataset("egobody", release, {"body_model": model}).recordings("test"))


def test_check_counts_what_is_missing(cli, release):
    cli("data", "check", "egobody", "--root", release, "--out", "check")
    splits = json.loads(Path("check/report.json").read_text())["splits"]
    assert [splits[name]["frames"] for name in ("train", "val", "test")] == [4, 6, 4]
    assert splits["train"]["skipped"] == {"the interactee out of view": 2}
    assert splits["test"]["skipped"] == {"no HoloLens frame": 1, "no fit": 1} and not splits["train"]["missing"]
    assert splits["test"]["missing"] == {
        "HoloLens frames": 1,
        "Kinect views": 1,
        "Kinect colour frames": 1,
        "fits of the interactee": 1,
    }


def test_gendered_shapes_become_the_neutral_models(release, monkeypatch):
    root = shutil.copytree(release / "EgoBody/release", Path("gendered"))
    (root / "data_info_release.csv").write_text((root / "data_info_release.csv").read_text().replace("neutral", "male"))
    Path("models").mkdir(), Path("models/linked").symlink_to(release / "models")
    male = model_arrays("smpl")
    male["v_template"] = male["v_template"] + male["shapedirs"][..., 1] + 0.1
    np.savez("models/SMPL_MALE.npz", **male | {"shapedirs": -male["shapedirs"]})
    monkeypatch.setenv("EGOPOSE_BODY_MODELS", "models")
    fitted, converted = (open_dataset("egobody", each).index("test").frames[0].body.shape for each in (release, root))
    np.testing.assert_allclose(converted, np.eye(10)[1] - fitted, atol=1e-3)


def test_a_root_with_two_releases_is_refused(cli, rendered):
    for name in ("old", "new"):
        Path(name).mkdir(), shutil.copy(rendered / "data_info_release.csv", name)
    assert cli("egobody", "stats", "--root", ".", "--out", "out", ok=False).fails_with("old", "new", "a root with one")


def test_a_broken_calibration_chain_is_found(cli, rendered):
    root = shutil.copytree(rendered, "copy", ignore=shutil.ignore_patterns("kinect_color", "kinect_depth"))
    file = next(Path(root).glob("calibrations/*_00001/cal_trans/holo_to_kinect12.json"))
    file.write_text(json.dumps({"trans": np.linalg.inv(json.loads(file.read_text())["trans"]).tolist()}))
    assert "fitted bodies lie outside" in cli("data", "check", "egobody", "--root", root, ok=False).out


def test_projection_follows_the_releases_own_recipe(release):
    """From the raw files: invert both transforms, negate y and z, and project."""
    recording = recording_of(release)
    root, view = recording.layout.root, recording.views("hololens")[3]
    rows = [line.split(",") for line in next(root.glob("egocentric_color/*_00001/*/*_pv.txt")).read_text().splitlines()]
    fx, fy, *pose = map(float, next(row for row in rows if view.image.name.startswith(row[0] + "_"))[1:])
    to_kinect = json.loads(next(root.glob("calibrations/*_00001/cal_trans/holo_to_kinect12.json")).read_text())["trans"]
    points = recording.model("interactee").points(recording.fit("interactee", 3), BODY_25)[0].numpy()
    x, y, z = (moved(np.linalg.inv(np.reshape(pose, (4, 4))) @ np.linalg.inv(to_kinect), points) * (1, -1, -1)).T
    expected = np.c_[fx * x / z + float(rows[0][0]), fy * y / z + float(rows[0][1])]
    assert np.abs(view.project(points)[0] - expected).max() < 1e-6
    found = recording.detections[3].keypoints  # joined by id, though the rows are shuffled
    assert np.linalg.norm(found[:, :2] - expected, axis=1)[found[:, 2] > 0].mean() < 2
    stored = np.load(next(root.glob("egocentric_color/*_00001/*/keypoints.npz")))
    row = next(n for n, name in enumerate(stored["imgname"]) if name.endswith(view.image.name))
    assert recording.detections[3].box == pytest.approx((*stored["center"][row], 200 * stored["scale"][row]))


def test_detections_outside_the_recordings_range_are_ignored(release):
    shorter = Recording(replace(recording_of(release).layout, frames=range(3, 5)), "smplx")
    assert set(shorter.detections) == shorter.interactee_frames == {3, 4}


@pytest.mark.parametrize("view", ["hololens", "master", "sub_1"])
def test_rendered_bodies_cover_the_masks(release, view):
    recording, overlaps = recording_of(release), []
    for number, _, shown in draw_recording(recording, view):
        if recording.fit("interactee", number):
            mask = read_raw(recording.layout.view_file("masks", view, number)) > 0
            overlaps.append((mask & (shown > 0)).sum() / (mask | (shown > 0)).sum())
    print(view, overlaps)
    assert len(overlaps) >= 4 and min(overlaps) > 0.95


def test_the_render_command(cli, release):
    recording = recording_of(release)
    arguments = "egobody", "render", recording.name, "--root", release
    cli(*arguments, "--out", "first")
    assert sorted(int(file.stem[6:]) for file in Path("first").iterdir()) == [1, 3, 4, 5, 6]
    u, v = recording.views("hololens")[3].project(recording.gaze_target(3)[None])[0][0].round().astype(int)
    assert read_rgb(Path("first/frame_00003.jpg"))[v, u] == pytest.approx(GAZE_COLOUR, abs=12)
    cli(*arguments, "--out", "room", "--view", "scene", "--stride", 6)
    red, _, blue = np.moveaxis(read_rgb(Path("room/frame_00001.jpg")).astype(int), -1, 0)
    assert 0.002 < (blue > red + 40).mean() < 0.3 and 0.002 < (red > blue + 40).mean() < 0.3
    assert cli(*arguments, "--out", "none", "--view", "sub_2", ok=False).fails_with("no frames of sub_2")


def test_statistics(cli, release):
    cli("egobody", "stats", "--root", release, "--split", "test", "--out", "stats")
    found, recording = json.loads(Path("stats/statistics.json").read_text()), recording_of(release, "smpl")
    distances, outside, gazes = [], [], []
    for number in (1, 3, 5, 6):
        ours, theirs = (recording.body(role, number).joints[0, :22].numpy() for role in ("interactee", "camera_wearer"))
        pixels, gaze = (
            recording.views("hololens")[number].project(p)[0] for p in (ours, recording.gaze_target(number)[None])
        )
        distances.append(np.linalg.norm(ours[0] - theirs[0]))
        outside.append(((pixels < -0.5) | (pixels > (479.5, 269.5))).any(1))
        gazes.append(4 * np.linalg.norm(pixels - gaze, axis=1).min())
    assert found["frames"] == 4 and found["interaction_distance_m"]["most"] == pytest.approx(max(distances), abs=1e-4)
    assert list(found["invisible_by_joint"].values()) == pytest.approx(np.mean(outside, 0))
    assert found["gaze_to_nearest_joint_px"]["median"] == pytest.approx(np.median(gazes), abs=0.1) and max(gazes) < 200
    assert read_rgb(Path("stats/statistics.png")).std() > 10


def true_bodies(release):
    reader = open_dataset("egobody", release)
    frames = reader.index("test").frames
    bodies = [reader.truth(frame) for frame in frames]
    return frames, *(torch.cat([getattr(body, name) for body in bodies]).numpy() for name in ("joints", "vertices"))


def scored(cli, release, *options, **arrays):
    np.savez("method.npz", **arrays)
    printed = cli(
        "eval", "--data", "egobody", "--root", release, "--predictions", "method.npz", "--json", "r.json", *options
    )
    return json.loads(Path("r.json").read_text()), printed.out


def test_the_benchmark_on_any_methods_file(cli, release):
    frames, joints, vertices = true_bodies(release)
    names = [str(frame.image) for frame in frames]
    reach = [1000 * np.linalg.norm(points - joints[:, :1], axis=-1).mean() for points in (joints, vertices)]
    report, printed = scored(
        cli, release, "--by=blur", "--by=truncation", frames=names[::-1], vertices=1.1 * vertices[::-1] + 5
    )
    expected = {"pelvis_mpjpe": 0.1 * reach[0], "pa_mpjpe": 0, "pelvis_pve": 0.1 * reach[1], "pa_pve": 0}
    assert report["metrics"] == pytest.approx(expected, abs=0.05)
    assert {"METRO", "218.7", "sharpest"} <= set(printed.split()) and report["by_truncation"] and report["by_distance"]

    pose, betas = (np.array([getattr(frame.body, name) for frame in frames]) for name in ("rotations", "shape"))
    report, _ = scored(
        cli,
        release,
        "--metric=V2V",
        imgname=names[1:],
        pose=np.pad(pose[1:], ((0, 0), (0, 2), (0, 0))),
        betas=betas[1:],
    )
    assert report["metrics"] == pytest.approx({"pelvis_pve": 0}, abs=0.01) and report["skipped"]["no prediction"] == 1

    whole = {"frames": names, "pose": np.pad(pose, ((0, 0), (0, 2), (0, 0))), "betas": betas, "joints": joints + 3}
    assert scored(cli, release, **whole)[0]["metrics"]["pelvis_pve"] < 0.01
    other = ("eval", "--data", "egobody", "--root", release, "--predictions", "method.npz")
    assert "pve" not in cli(*other, "--option", "body_model=smplx").out.partition("Quoted")[0]
    np.savez("method.npz", **{name: values for name, values in whole.items() if name != "joints"})
    assert cli(*other, "--option", "body_model=smplx", ok=False).fails_with("body_model=smpl.")

    turned = moved(vector_to_rigid(np.array([0, 0.5, 0, 0, 0, 0])), joints)
    report, _ = scored(cli, release, frames=names, joints=turned)
    assert set(report["metrics"]) == {"pelvis_mpjpe", "pa_mpjpe"}
    assert report["metrics"]["pa_mpjpe"] < 0.01 and report["metrics"]["pelvis_mpjpe"] > 40


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda names, joints: {"frames": names, "joints": 1000 * joints}, "metres"),
        (lambda names, joints: {"frames": names, "joints": np.r_[0 * joints[:1], 1000 * joints[1:]]}, "metres"),
        (lambda names, joints: {"frames": names, "joints": joints[:, :14]}, "14 joints"),
        (lambda names, joints: {"frames": names[:1] * 4, "joints": joints}, "second time"),
        (lambda names, joints: {"frames": list("abcd"), "joints": joints}, "No prediction"),
        (lambda names, joints: {"frames": names, "joints": joints * np.nan}, "not all finite"),
        (lambda names, joints: {"joints": joints}, "needs `frames`"),
    ],
)
def test_bad_predictions_are_refused(cli, release, change, cause):
    frames, joints, _ = true_bodies(release)
    np.savez("bad.npz", **change([frame.name for frame in frames], joints))
    assert cli("eval", "--data", "egobody", "--root", release, "--predictions", "bad.npz", ok=False).fails_with(cause)


def test_label_quality_finds_a_known_offset(cli, rendered):
    from egopose.capture.annotations import MARKED, Subject, write_joints

    root = Path(shutil.copytree(rendered, "copy"))
    recording = next(open_dataset("egobody", root).recordings("test"))
    points = recording.model("interactee").points(recording.fit("interactee", 2), MARKED)[0].numpy()
    index = recording.layout.interactee.index
    marks = {Subject(recording.name, v, 2, index): recording.views(v)[2].project(points)[0] for v in recording.kinects}
    write_joints(Path("joints.csv"), marks)

    def measured():
        cli("egobody", "quality", "--root", root, "--split", "test", "--joints", "joints.csv", "--json", "q.json")
        return json.loads(Path("q.json").read_text())["metrics"]

    (root / "smpl_interactee_test.zip").touch()
    assert cli("egobody", "quality", "--root", root, "--split", "val", "--joints", "joints.csv", ok=False).fails_with(
        "split"
    )
    exact = measured()
    assert (
        exact["reprojection_error_px"] < 0.1 and exact["triangulated_error_cm"] < 0.02 and exact["scan_to_body_cm"] < 2
    )
    for file in root.glob("anny_*_test/*/*/results/*/000.pkl"):
        fit = pickle.loads(file.read_bytes())
        file.write_bytes(pickle.dumps(fit | {"transl": fit["transl"] + np.float32([0.06, 0.08, 0])}))
    shifted = measured()
    assert shifted["triangulated_error_cm"] == pytest.approx(10, abs=0.02)
    assert shifted["reprojection_error_px"] > 10 and shifted["scan_to_body_cm"] > exact["scan_to_body_cm"] + 1


def test_an_unreadable_image_is_not_among_the_blurriest(cli, release):
    root = shutil.copytree(release / "EgoBody/release", Path("copy"), ignore=shutil.ignore_patterns("kinect_*"))
    frames, joints, _ = true_bodies(root)
    frames[0].image.write_bytes(b"")
    joints[0] *= 2
    report, _ = scored(cli, root, "--by=blur", frames=[frame.name for frame in frames], joints=joints)
    errors = report["by_blur"]["pelvis_mpjpe"]
    assert errors.pop("unreadable") > 100 and len(errors) == 3 and max(errors.values()) < 0.01


def test_a_misspelt_recording_does_not_leave_its_split_unannounced(rendered, capsys):
    for name in ("data_info_release.csv", "data_splits.csv"):
        shutil.copy(rendered / name, name)
    read_release(Path())
    assert not capsys.readouterr().err
    Path("data_splits.csv").write_text(Path("data_splits.csv").read_text().replace("_00001", "_0001"))
    read_release(Path())
    assert "_0001: not in data_info_release.csv" in capsys.readouterr().err


def test_marks_without_an_image_or_a_fit_are_counted(release, capsys):
    from egopose.capture.annotations import Subject
    from egopose.evaluation.label_quality import annotation_errors

    recording = recording_of(release, "smpl")
    shots = ("master", 3), ("sub_2", 3), ("master", 4), ("master", 400)
    marks = {Subject(recording.name, *shot, recording.layout.interactee.index): np.ones((17, 2)) for shot in shots}
    assert annotation_errors(open_dataset("egobody", release), marks)
    assert "Leaving out 3 of the marked people" in capsys.readouterr().err


def test_a_pose_that_cannot_be_used_beside_joints_is_explained(cli, release, monkeypatch):
    monkeypatch.setattr("egopose.evaluation.body_files._BATCH", 2)
    frames, joints, _ = true_bodies(release)
    names = [frame.name for frame in frames]
    np.savez("m.npz", frames=names, joints=joints, pose=np.zeros((4, 69)), betas=np.zeros((4, 10)))
    printed = cli("eval", "--data", "egobody", "--root", release, "--predictions", "m.npz")
    assert printed.err.count("22 or 24 rotations") == 1 and "Frames: 4;" in printed.out
