import numpy as np
import pytest
import roma
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose.bodies.model import Bodies
from egopose.evaluation.body_metrics import body_errors
from egopose.evaluation.map_metrics import depth_errors, mask_iou
from egopose.evaluation.pose_metrics import POSE_METRICS, ba_mpjpe, mpjpe, pa_mpjpe
from egopose.evaluation.scene_metrics import contact, non_penetration, visibility
from egopose.evaluation.scores import group_means, interval, score_poses
from egopose.evaluation.statistics import Statistics
from egopose.geometry.skeleton import with_bone_lengths
from tests.geometry.test_volumes import CAMERA, floor_at

seeds = st.integers(0, 10_000)


def random(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@pytest.mark.parametrize("name", POSE_METRICS)
def test_matches_the_authors_code(shared, name):
    expected = np.load(shared / "parity/geometry.npz")
    errors = POSE_METRICS[name](torch.tensor(expected["predicted"]), torch.tensor(expected["truth"]))
    assert errors.mean().item() == pytest.approx(expected[name].mean(), abs=0.01)


@given(seeds, st.floats(0.2, 5))
def test_procrustes_removes_a_similarity_but_no_reflection(seed, scale):
    pose = random(seed, 15, 3)
    moved = scale * pose @ roma.rotvec_to_rotmat(random(seed + 1, 3)) + random(seed + 2, 3)
    assert pa_mpjpe(moved, pose).max() < 1e-6
    assert pa_mpjpe(-moved, pose).mean() > 100


@given(seeds)
def test_bone_alignment_ignores_bone_lengths(seed):
    pose = random(seed, 15, 3)
    assert ba_mpjpe(with_bone_lengths(pose, random(seed + 1, 14).exp()), pose).max() < 1e-6


def test_mpjpe_has_no_root_alignment():
    assert mpjpe(torch.zeros(15, 3), torch.tensor([0.03, 0, 0.04]).expand(15, 3)).tolist() == pytest.approx([50] * 15)


def test_depth_errors_leave_out_unknown_and_sky():
    errors = depth_errors(torch.tensor([[[2.2, 2.0, 5.0, 5.0]]]), torch.tensor([[[2.0, 4.0, 0.0, 10.0]]]))
    found = {name: value.item() for name, value in errors.items()}
    assert found == pytest.approx({"abs_rel": 0.3, "rmse": 1000 * 2.02**0.5, "delta": 0.5})


def test_delta_holds_either_way_and_each_frame_is_scored_apart():
    errors = depth_errors(torch.tensor([[[2.4, 2.6, 1.7, 1.5]], [[2.0] * 4]]), torch.full((2, 1, 4), 2.0))
    found = torch.stack([errors["abs_rel"], errors["rmse"], errors["delta"]], 1)
    torch.testing.assert_close(found, torch.tensor([[0.225, 1000 * 0.215**0.5, 0.5], [0, 0, 1]]))


def test_a_frame_with_nothing_to_measure_has_no_score():
    empty = torch.zeros(1, 2, 2)
    assert all(score.isnan() for score in (mask_iou(empty > 0, empty > 0), *depth_errors(empty + 1, empty).values()))


def test_iou():
    assert mask_iou(torch.tensor([[[1, 1, 1, 0]]]).bool(), torch.tensor([[[0, 1, 1, 1]]]).bool()).item() == 0.5


@pytest.mark.parametrize(
    ("lowest", "clear", "touching"), [(1.44, True, False), (1.46, True, True), (1.54, True, True), (1.56, False, False)]
)
def test_penetration_and_contact(lowest, clear, touching):
    joints = torch.tensor([0, 0, 1.0]).repeat(1, 15, 1)
    joints[0, 10, 2] = lowest
    assert non_penetration(joints, floor_at(1.5), CAMERA).item() == clear
    assert contact(joints, floor_at(1.5), CAMERA).item() == touching


def test_visibility():
    joints = torch.tensor([[0, 0, 0.55], [0, 0, 1.0], [0.1, 0, -1.0]])
    assert visibility(joints, floor_at(0.5)[0], CAMERA) == ["visible", "hidden", "out_of_view"]


def test_a_joint_is_hidden_from_15_cm_behind_a_surface():
    joints = torch.tensor([[0, 0, 0.64], [0, 0, 0.66]])
    assert visibility(joints, floor_at(0.5)[0], CAMERA) == ["visible", "hidden"]


def test_a_joint_that_the_lens_sees_may_still_be_off_the_image():
    joints = torch.tensor([[-1, 0, 1.0], [1, 0, 1.0]])
    assert visibility(joints, None, CAMERA.cropped(0, 0, (128, 256))) == ["in_view", "out_of_view"]


def test_intervals_count_sequences_not_frames():
    values, names = np.random.default_rng(0).normal(50, 10, 40), [str(n) for n in range(40)]
    low, high = interval(values, names)
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 40**0.5, rel=0.1)
    assert interval(values.repeat(100), np.repeat(names, 100)) == pytest.approx((low, high))
    assert interval(values, ["one"] * 40) is None


def test_a_long_sequence_weighs_more_in_an_interval():
    """The mean over frames is 10, and that over sequences 50."""
    names = np.arange(40).repeat([9] * 20 + [1] * 20)
    low, high = interval(100.0 * (names >= 20), names)
    assert 4 < low < 10 < high < 20


def test_a_frame_without_a_true_pose_counts_in_no_mean():
    truth = np.zeros((3, 15, 3))
    truth[1, 4], truth[2] = np.nan, (0, 0, 0.02)
    errors = score_poses(np.zeros((3, 15, 3)), truth, ["mpjpe"])["mpjpe"].mean(1)
    assert errors == pytest.approx([0, np.nan, 20], nan_ok=True)
    assert group_means(errors, ["a", "b", "b"]) == pytest.approx({"a": 0, "b": 20})


def test_body_errors_are_means_at_the_size_of_the_truth():
    """A square of 2 m with one axis lost: the best fit lies 1 m from each corner."""
    square = torch.tensor([[[1.0, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0]]])
    line = square * torch.tensor([3, 0, 0])
    errors = body_errors(Bodies(line, line), Bodies(square, square))
    from_pelvis = 1000 * (0 + 2 + 20**0.5 + 4) / 4
    assert {name: error.item() for name, error in errors.items()} == pytest.approx(
        {"pelvis_mpjpe": from_pelvis, "pa_mpjpe": 1000, "pelvis_pve": from_pelvis, "pa_pve": 1000}
    )


def test_one_joint_makes_a_frame_truncated_or_looked_at():
    invisible, gazes = np.zeros((4, 22), bool), np.full((4, 22), 500.0)
    invisible[0, :11], invisible[1, 0] = True, True
    gazes[0, 3], gazes[1, 5], gazes[3] = 119, 121, np.nan
    summary = Statistics(invisible, gazes, np.ones(4), np.ones(4)).summary()
    assert (summary["truncated_share"], summary["gaze_near_a_joint_share"]) == pytest.approx((1 / 2, 1 / 3))
    assert summary["invisible_joint_share"] == pytest.approx({"frames": 4, "least": 0, "median": 1 / 44, "most": 0.5})
