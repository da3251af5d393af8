"""Each recipe, from the command in the docs, against the generator's truth."""

from pathlib import Path

import numpy as np

from egopose.datasets.registry import open_dataset
from egopose.geometry.rigid import moved
from egopose.io.files import write_bytes
from egopose.io.images import read_raw, write_image
from egopose.io.pickles import read_pickle
from tests.capture import footage, recoveries
from tests.synthesis.test_generator import share_of_joints_under_the_skin
from tests.training.shortcuts import quick


def test_egogta(cli, tmp_path):
    found = recoveries.egogta(cli, 0)
    assert found["joints_mm"] < 15 and found["mesh_mm"] < 20
    reader = open_dataset("egogta")
    samples = list(map(reader.load, reader.index("train").frames))
    assert len(samples) == 24 and share_of_joints_under_the_skin(samples) > 0.97
    assert "No problems" in cli("data", "check", "egogta").out
    cli("train", "model=realtime", "data=egogta", *quick("data/egogta", tmp_path))
    assert cli(*recoveries.documented("egogta"), ok=False).fails_with("already exists")


def test_egopw_scene(cli):
    found = recoveries.scene(cli, 0)
    # Another CPU may take another of COLMAP's paths, which give 0.067 to 0.086, and 0.37 to 0.40.
    assert found["registered"] >= 0.8 and found["abs_rel"] < 0.12 and found["pixels_with_depth"] > 0.3
    cli("predict", "frames/img_000010.jpg", "--depth", "data/egopw_scene/me/kitchen/depths", "--out", "results")
    assert np.isfinite(np.load("results/poses.npz")["joints"]).all()


def test_standing_still_gives_no_scene(cli):
    footage.walk(Path(), frames=8, fps=1000, height=192, activity="stand")
    assert cli(*recoveries.documented("scene"), "--masks", "masks", ok=False).fails_with("overlap enough")
    assert cli(*recoveries.documented("scene"), "--masks", "masks", "--stride", 5, ok=False).fails_with(
        "not among the frames"
    )
    write_image(Path("inverted/img_000000.png"), np.full((192, 240), 255, np.uint8))
    finished = cli(*recoveries.documented("scene"), "--masks", "inverted", ok=False)
    assert finished.fails_with("Only 0 of 8") and "white on the wearer" in finished.err and "no mask" in finished.err
    Path("frames/img_000003.png").touch()
    assert cli(*recoveries.documented("scene"), "--masks", "masks", ok=False).fails_with("two images", "img_000003")
    assert not Path("data/egopw_scene/me/kitchen").exists()


def test_studio(cli):
    found = recoveries.studio(cli, 0)
    assert found["mount_mm"] < 5 and found["mount_degrees"] < 0.3 and found["joints_mm"] < 10 and found["frames"] == 4
    assert "No problems" in cli("data", "check", "sceneego").out
    entry = read_pickle(Path("data/sceneego/SceneEgo_test/take_01/annotation.pkl"))[0]
    head_from_ego = recoveries.report_in("data/sceneego/SceneEgo_test/take_01")["head_from_ego"]
    assert np.allclose(moved(entry["ego_camera_matrix"], entry["ego_pose_gt"]), entry["ext_pose_gt"], atol=1e-4)
    assert np.allclose(entry["calib_board_pose"] @ entry["ego_camera_matrix"], head_from_ego, atol=1e-4)
    mocap = dict(np.load("take_01/take/mocap.npz"))
    np.savez("take_01/take/mocap.npz", **mocap | {"joints": mocap["joints"][..., [1, 2, 0]]})  # y is up
    assert cli("capture", "studio", "take_01", "--out", "other", ok=False).fails_with("mocap.npz", "from the camera")


def test_egobody(cli):
    own, leftover = (Path("data/egobody", folder, "meeting_01/file") for folder in ("raw", "masks"))
    for file in (own, leftover, Path("data/egobody/.captured")):
        write_bytes(file, b"")
    found = recoveries.egobody(cli, 0)
    assert own.exists() and not leftover.exists()
    assert max(found[f"{part}_mm"] for part in ("kinects", "hololens", "scene")) < 5
    assert max(found[f"{part}_degrees"] for part in ("kinects", "hololens", "scene")) < 0.3
    assert found["clocks_ms"] < 33 and found["joints_mm"] < 25
    assert "skipped 1 with no HoloLens frame" in cli("data", "check", "egobody").out
    assert cli(*recoveries.documented("egobody"), ok=False).fails_with("already has the recording")
    again, setup = ("capture", "egobody", "meeting_01", "--out", "other"), Path("meeting_01/rig.yaml")
    setup.write_text(setup.read_text().replace("0.12", "0.112"))
    assert cli(*again, ok=False).fails_with("measure its square", "0.112")
    for file in Path("meeting_01/master/depth").iterdir():
        write_image(file, read_raw(file) // 8)
    assert cli(*again, ok=False).fails_with("not in millimetres")
    write_image(min(Path("meeting_01/hololens/color").iterdir()), np.zeros((36, 64, 3), np.uint8))
    assert cli(*again, ok=False).fails_with("64×36", "pv.txt")
    for name in ("sub_1", "sub_2", "sub_3"):
        Path("meeting_01", name).rename(name)
    assert cli(*again, ok=False).fails_with("too few")
