import numpy as np
import pytest
import roma
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose.evaluation.map_metrics import depth_errors, mask_iou
from egopose.evaluation.pose_metrics import POSE_METRICS, ba_mpjpe, mpjpe, pa_mpjpe
from egopose.evaluation.scene_metrics import contact, non_penetration, visibility
from egopose.evaluation.scores import interval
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


def test_iou():
    assert mask_iou(torch.tensor([[[1, 1, 1, 0]]]).bool(), torch.tensor([[[0, 1, 1, 1]]]).bool()).item() == 0.5


@pytest.mark.parametrize(("lowest", "clear", "touching"), [(1.4, True, False), (1.48, True, True), (1.6, False, False)])
def test_penetration_and_contact(lowest, clear, touching):
    joints = torch.tensor([0, 0, 1.0]).repeat(1, 15, 1)
    joints[0, 10, 2] = lowest
    assert non_penetration(joints, floor_at(1.5), CAMERA).item() == clear
    assert contact(joints, floor_at(1.5), CAMERA).item() == touching


def test_visibility():
    joints = torch.tensor([[0, 0, 0.55], [0, 0, 1.0], [0.1, 0, -1.0]])
    assert visibility(joints, floor_at(0.5)[0], CAMERA) == ["visible", "hidden", "out_of_view"]


def test_intervals_count_sequences_not_frames():
    values, names = np.random.default_rng(0).normal(50, 10, 40), [str(n) for n in range(40)]
    low, high = interval(values, names)
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 40**0.5, rel=0.1)
    assert interval(values.repeat(100), np.repeat(names, 100)) == pytest.approx((low, high))
    assert interval(values, ["one"] * 40) is None
