import numpy as np
import pytest
import torch

from egopose.geometry.skeleton import bone_lengths
from egopose.inference.smoothing import CausalFilter, constrain, smooth


def causal(*motion):
    return np.array(list(map(CausalFilter(), *motion, strict=True)))


@pytest.fixture
def motion(samples):
    """A swaying pose at uneven times, and noisy sightings of it."""
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.uniform(0.02, 0.045, 200))
    truth = (samples[0].joints + 0.15 * np.sin(2 * times)[:, None, None]).astype(np.float32)
    return times, truth, (truth + rng.normal(0, 0.02, truth.shape)).astype(np.float32)


@pytest.mark.parametrize(("method", "gain"), [(causal, 0.8), (smooth, 0.5)])
def test_noise_falls_and_bones_steady(motion, method, gain):
    times, truth, noisy = motion
    result = method(times, noisy, np.full((200, 15), 0.7), np.zeros((200, 15)))
    assert np.abs(result - truth).mean() < gain * np.abs(noisy - truth).mean()
    assert bone_lengths(torch.from_numpy(result))[20:].std(0).max() < 0.004


@pytest.mark.parametrize("method", [causal, smooth])
def test_nothing_crosses_a_gap(samples, method):
    times = np.r_[np.arange(10) / 30, 2 + np.arange(10) / 30]
    joints = samples[0].joints + np.float32(times > 1)[:, None, None]
    np.testing.assert_allclose(method(times, joints, np.ones((20, 15)), np.zeros((20, 15))), joints, atol=1e-5)


def test_an_unsure_outlier_counts_for_little(motion):
    times, truth, _ = motion
    joints, confidence = truth.copy(), np.ones((200, 15))
    joints[100, 3] += 0.3
    sure = smooth(times, joints, confidence, 0 * confidence)
    confidence[100, 3] = 0
    unsure = smooth(times, joints, confidence, 0 * confidence)
    assert np.abs(unsure - truth)[100, 3].max() < 0.2 * np.abs(sure - truth)[100, 3].max()


def test_a_foot_leaves_the_floor_but_stays_under_a_table(samples):
    joints, surface = samples[0].joints, np.zeros(15)
    distances = np.linalg.norm(joints, axis=-1)
    surface[10], surface[14] = distances[10] - 0.01, distances[14] - 0.6
    moved = np.linalg.norm(constrain(joints, np.ones(15), bone_lengths(torch.tensor(joints)).numpy(), surface), axis=-1)
    assert moved[10] < surface[10] and moved[14] == pytest.approx(distances[14])


def test_an_unsure_joint_gives_way_to_a_sure_one(samples):
    joints, confidence = samples[0].joints, np.ones(15)
    lengths = bone_lengths(torch.tensor(joints)).numpy()
    lengths[2], confidence[3] = lengths[2] + 0.05, 0  # the right forearm, and its wrist
    moved = np.linalg.norm(constrain(joints, confidence, lengths, np.zeros(15)) - joints, axis=-1)
    assert moved[3] > 0.04 and moved[2] < 0.01


@pytest.mark.parametrize("method", [causal, smooth])
@pytest.mark.parametrize("step", [0.4, -0.1])
def test_a_short_gap_or_a_clock_set_back_starts_afresh(samples, method, step):
    joints = samples[0].joints + np.float32([0, 1])[:, None, None]
    found = method(np.array([1, 1 + step]), joints, np.zeros((2, 15)), np.zeros((2, 15)))
    np.testing.assert_allclose(found, joints, atol=1e-5)


@pytest.mark.parametrize("method", [causal, smooth])
def test_a_steady_speed_is_followed_through_dropped_frames(samples, method):
    times = np.r_[np.arange(30), 36, 37, 45] / 30
    joints = samples[0].joints + np.float32(times)[:, None, None]
    np.testing.assert_allclose(
        method(times, joints, np.zeros((33, 15)), np.zeros((33, 15)))[30:], joints[30:], atol=1e-3
    )


@pytest.mark.parametrize("method", [causal, smooth])
def test_a_joint_on_a_surface_is_lifted_by_its_flesh(samples, method):
    """By 2 cm, less the 2/15 that have faded at that depth. The neck, where no surface is known, stays."""
    joints = (samples[0].joints - samples[0].joints[0] + np.float32([0, 0, 0.05]))[None]
    distances, is_toe = np.linalg.norm(joints, axis=-1), np.arange(15) == 10
    found = method(np.zeros(1), joints, np.ones((1, 15)), distances * is_toe)
    np.testing.assert_allclose(np.linalg.norm(found, axis=-1), distances - 0.02 * 13 / 15 * is_toe, atol=1e-5)
