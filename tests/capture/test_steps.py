"""The recipes' steps on their own, and the input that they refuse."""

import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose import EgoposeError
from egopose.bodies.registry import anny_model, body_model
from egopose.capture import people
from egopose.capture.boards import Board, BoardSpec
from egopose.capture.clocks import flash_time, match_frames
from egopose.capture.egogta import FITTED, fit_sequence
from egopose.capture.egopw_scene import stored_masks
from egopose.capture.gta_im import JOINTS, decode_depth
from egopose.capture.hand_eye import tsai_lenz
from egopose.capture.poses import Sighting, triangulate
from egopose.capture.registration import Surface, calibrate_by_board, fit_pairs, icp
from egopose.capture.scale import KnownLengths
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.casting import Caster
from egopose.geometry.distorted import DistortedCamera, camera_matrix
from egopose.geometry.rigid import moved, rigid, separation, vector_to_rigid
from egopose.io.images import write_image
from egopose.io.tables import write_table
from egopose.synthesis.dressing import anny_parameters, dressed
from egopose.synthesis.meeting import kinect
from egopose.synthesis.posture import UP, about, unit
from tests.bodies.model_files import write_models
from tests.capture.footage import acted, aimed
from tests.capture.rendered_boards import paint_board

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@given(seeds)
def test_the_distorted_camera_is_opencvs(rng):
    camera, points = kinect(1080).colour, rng.uniform((-1, -0.55, 1), (1, 0.55, 3), (20, 3))
    expected = cv2.projectPoints(
        points, np.zeros(3), np.zeros(3), np.array(camera_matrix(camera)), camera.lens.numpy()
    )[0]
    pixels = camera.project(torch.from_numpy(points))
    assert (
        np.abs(pixels.numpy() - expected[:, 0]).max() < 1e-6
        and np.abs(camera.rays(pixels).numpy() - unit(points)).max() < 1e-6
    )
    flipped = camera.mirrored().project(torch.from_numpy(points * (-1, 1, 1)))
    assert np.allclose(flipped[:, 0], 1919 - pixels[:, 0]) and np.allclose(flipped[:, 1], pixels[:, 1])


@given(seeds)
def test_tsai_lenz_is_exact_for_any_mount(rng):
    turn = unit(rng.normal(size=3)) * rng.choice([np.pi, rng.uniform(0, np.pi)])
    mount, heads = vector_to_rigid(np.r_[turn, rng.normal(0, 0.1, 3)]), vector_to_rigid(rng.normal(0, 0.4, (8, 6)))
    assert max(separation(tsai_lenz(heads, np.linalg.inv(heads @ mount)), mount)) < 1e-3


def test_hand_eye_refuses_one_axis_and_few_poses():
    heads = rigid(about(UP, np.linspace(-1, 1, 10)), np.random.default_rng(0).normal(size=(10, 3)))
    with pytest.raises(EgoposeError, match="one axis only"):
        tsai_lenz(heads, np.linalg.inv(heads))
    with pytest.raises(EgoposeError, match="in 3 poses"):
        tsai_lenz(heads[:3], heads[:3])


@pytest.mark.parametrize("quarter_turns", range(4))
def test_a_checkerboard_has_one_pose_however_it_is_held(quarter_turns):
    board, camera = Board(7, 4, 0.1), DistortedCamera.from_opencv((640, 640), [[600, 0, 320], [0, 600, 320]])
    pose = rigid(about(UP, quarter_turns * np.pi / 2 + 0.1) @ about(np.array([0.3, 0, 0])), 2 * UP) @ rigid(
        np.eye(3), -board.points().mean(0)
    )
    view = board.find(paint_board(np.full((640, 640, 3), 120, np.uint8), board, camera, pose))
    assert max(separation(Sighting.of(view, camera).board_pose(), pose)) < 2
    with pytest.raises(EgoposeError, match="upside down"):
        BoardSpec(corners=(8, 6), square=0.1).board()


def test_cameras_that_never_share_the_board_are_refused():
    points = Board(7, 4, 0.1).points()
    sighting = Sighting(points, unit(points + UP), 600)
    with pytest.raises(EgoposeError, match="c never sees the board together"):
        calibrate_by_board([{"a": sighting, "b": sighting}, {"c": sighting}], "abc")


def test_icp_corrects_a_rough_pose_and_knows_when_it_cannot():
    rng, staging = acted("stand", 1, 1, 1)
    room, eye = Surface.of_mesh(staging.room.as_trimesh()), aimed(np.array([0, 0, 1.9]), (1, 1, 1))
    rays = kinect(360).depth.pixel_rays().numpy().reshape(-1, 3)
    depth = Caster(staging.room.vertices, staging.room.faces).distances(eye[:3, 3], rays @ eye[:3, :3].T)
    seen = Surface.seen_from_origin(rays * rng.normal(depth, 0.005)[:, None])
    rough = vector_to_rigid(np.array([0.01, -0.005, 0.01, 0.02, -0.02, 0.01]))
    millimetres, degrees = separation(icp(seen, room, eye @ rough, 0.1, "They"), eye)
    assert millimetres < 5 and degrees < 0.3
    floor = Surface.seen_from_origin(rng.uniform((-2, -2, 1), (2, 2, 1.002), (20_000, 3)))
    assert icp(floor, floor, rough, 0.1, "They") is None
    with pytest.raises(EgoposeError, match="overlap in only 0%"):
        icp(floor, floor, rigid(np.eye(3), UP), 0.1, "They")


def test_point_pairs_in_a_line_or_in_other_units_are_refused():
    with pytest.raises(EgoposeError, match="one line"):
        fit_pairs(np.outer(range(4), UP), np.outer(range(4), UP), "pairs.csv")
    with pytest.raises(EgoposeError, match="units"):
        fit_pairs(np.eye(3), 100 * np.eye(3), "pairs.csv")


@given(seeds)
def test_triangulation_passes_over_a_wrong_view(rng):
    point, eyes = rng.normal(0, 0.5, 3), np.c_[3 * about(UP, np.arange(4) * np.pi / 2)[:, :2, 0], rng.uniform(1, 2, 4)]
    rays = unit(point - eyes + np.outer([0, 0, 0, 0.8], UP))
    assert np.linalg.norm(triangulate(eyes, rays, np.ones(4)) - point) < 0.005
    assert np.isnan(triangulate(eyes, rays, np.array([1.0, 0, 0, 0]))).all()


@given(seeds)
def test_clocks_and_dropped_frames(rng):
    offset, kept = rng.uniform(-99, 99), np.flatnonzero((rng.random(90) > 0.2) | (np.arange(90) < 15))
    master = np.arange(90) / 30
    times, light = (
        master[kept] + offset + rng.normal(0, 0.002, len(kept)),
        rng.normal(80, 2, len(kept)) + 70 * (kept == 10),
    )
    found = flash_time(times, light, "it") - master[10]
    assert abs(found - offset) < 1 / 30
    partners = match_frames(master, times - found)
    assert np.flatnonzero(partners >= 0).tolist() == kept[partners[partners >= 0]].tolist() == kept.tolist()


def test_a_flash_that_takes_two_frames_to_rise_is_timed_by_the_first():
    assert flash_time(np.arange(8.0), np.array([50.0, 50, 50, 80, 200, 60, 50, 50]), "it") == 3


@pytest.mark.parametrize(("flashes", "cause"), [([], "no flash"), ([5, 20], "more than once")])
def test_an_unclear_flash_is_refused(flashes, cause):
    with pytest.raises(EgoposeError, match=cause):
        flash_time(np.arange(30.0), 50 + 90.0 * np.isin(np.arange(30), flashes), "it")


def test_subjects_keep_their_numbers_as_they_pass_each_other():
    numbering, rng = people.Numbering(2, max_step=80), np.random.default_rng(0)
    for step in range(20):
        order, places = rng.permutation(2), np.array([[100 + 20 * step, 300], [500 - 20 * step, 360]])
        stranger = [[900, 50]] * (step > 0)
        assert numbering([np.array([*places[order], *stranger])])[0].tolist() == [*order, *[-1] * (step > 0)]


def test_a_joint_on_the_wall_behind_is_dropped():
    depths = np.array([2.0] * 21 + [2.7, 2.8, 1.1, np.nan])
    assert people.reject_by_depth(np.ones((25, 3)), depths)[-5:, 2].tolist() == [1, 1, 0, 0, 1]


def test_gta_depth():
    # n = 1000, so q = 0.05, and z = 0.15·800 / (0.15 + 0.05·799.85).
    assert decode_depth(np.uint8([[[0, 3, 232]]]), 0.15, 800) == pytest.approx(2.98935, abs=1e-5)
    # Red counts 65,536, so q = 0.000763.
    assert decode_depth(np.uint8([[[1, 0, 0]]]), 0.15, 800) == pytest.approx(157.846, abs=0.01)


def test_gta_joints_have_the_right_side_first():
    names = "right_shoulder", "right_wrist", "left_shoulder", "right_hip", "right_ankle", "left_hip"
    assert [JOINTS.index(name) for name in names] == [3, 5, 7, 15, 17, 18]


def test_smplx_is_fitted_with_its_feet_on_the_floor_and_dressed():
    write_models(Path("data/body_models"))
    rng, staging = acted("stand", 4, 12, 30)
    model, truth = body_model("smplx"), anny_parameters(staging.posed, 4)
    joints = anny_model().points(truth, FITTED).numpy() + rng.normal(0, 0.008, (12, len(FITTED), 3))
    fitted = fit_sequence(model, joints, np.arange(12) / 30, staging.room.as_trimesh())
    assert (model.mesh(fitted).joints - anny_model().pose(truth).joints).norm(dim=-1).mean() < 0.015
    soles = model.points(fitted, ("left_heel", "left_big_toe", "right_heel", "right_big_toe"))
    # The true feet stand on soles of up to 18 mm.
    assert soles[..., 2].abs().max() < 0.025 and soles.diff(dim=0).norm(dim=-1).mean() < 0.004
    assert (next(dressed(rng, model, fitted)).vertices - model.mesh(fitted).vertices[0].numpy()).max() == pytest.approx(
        0.04, abs=0.04
    )


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    assert cli("capture", "egobody", "x", "--out", "y", ok=False).fails_with('pip install ".[capture]"')


def test_frames_named_by_their_times_each_get_their_own_mask():
    for row, name in enumerate(("17.25.png", "17.50.jpg.png", "17.75.png")):
        write_image(Path("masks", name), np.uint8(255 * (np.indices((8, 10))[0] == row)))
    mask_of = stored_masks(Path("masks"))
    masks = [mask_of(f"17.{time}.jpg", None, CALIBRATIONS["sceneego"])[0] for time in (25, 50, 75)]
    assert [mask.any(1).argmax() for mask in masks] == [0, 1, 2]


def test_lengths_give_the_scale_unless_they_are_in_centimetres():
    camera, ends = CALIBRATIONS["sceneego"], np.array([[0, 0, 1.0], [0.5, 0, 1]])
    poses = {name: rigid(about(UP, 1 + y), np.array([0, y, 0])) for name, y in (("a", 0), ("b", 0.4))}
    pixels = {
        name: camera.project(torch.from_numpy(moved(np.linalg.inv(pose), ends))).ravel() for name, pose in poses.items()
    }

    def scales(length):
        rows = [["rug", name, *values.tolist(), length] for name, values in pixels.items()]
        write_table(Path("lengths.csv"), ["name", "frame", "u1", "v1", "u2", "v2", "metres"], rows)
        return KnownLengths(Path("lengths.csv"), poses).scales(poses, dict.fromkeys(poses, camera))

    assert scales(0.9) == pytest.approx([1.8], abs=0.01)
    with pytest.raises(EgoposeError, match="in metres"):
        scales(90)
