"""Motion over time: a Kalman filter for live use, and its smoother for recordings. All times are seconds."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float

from egopose.geometry.skeleton import JOINT_COUNT, PARENTS, bone_lengths

MAX_GAP = 0.35
"""Frames farther apart than this do not inform each other."""
ACCELERATION = 0.6
"""The spectral density of a joint's acceleration, in m²/s³."""
# The part of a joint's error that changes from frame to frame, in metres, at confidence 1 and 0.
JITTER = (0.012, 0.07)
FLESH = 0.02
# A joint farther behind a surface than this is under furniture, not inside it.
DEEPEST_PENETRATION = 0.15

Joints = Float[np.ndarray, "*frames 15 3"]
PerJoint = Float[np.ndarray, "*frames 15"]

_BONE_FROM_JOINTS = np.eye(JOINT_COUNT)[1:] - np.eye(JOINT_COUNT)[list(PARENTS[1:])]


@dataclass(frozen=True)
class _Belief:
    time: float
    mean: Float[np.ndarray, "15 2 3"]
    """Position and velocity."""
    covariance: Float[np.ndarray, "15 2 2"]
    """The same along each axis."""

    @staticmethod
    def first(time: float, joints: Joints, variance: PerJoint) -> _Belief:
        covariance = np.stack([variance, np.full(JOINT_COUNT, 4.0)], 1)[:, None] * np.eye(2)
        return _Belief(time, np.stack([joints, np.zeros_like(joints)], 1).astype(np.float64), covariance)

    def step_to(self, time: float) -> np.ndarray:
        return np.array([[1, time - self.time], [0, 1]])

    def advanced(self, time: float) -> _Belief:
        step, dt = self.step_to(time), time - self.time
        noise = ACCELERATION * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
        return _Belief(time, step @ self.mean, step @ self.covariance @ step.T + noise)

    def told(self, joints: Joints, variance: PerJoint) -> _Belief:
        gain = self.covariance[:, :, :1] / (self.covariance[:, :1, :1] + variance[:, None, None])
        mean = self.mean + gain * (joints - self.mean[:, 0])[:, None]
        return _Belief(self.time, mean, self.covariance - gain * self.covariance[:, :1])

    def continues_at(self, time: float) -> bool:
        return 0 < time - self.time <= MAX_GAP


def _variance(confidence: PerJoint) -> PerJoint:
    return np.interp(confidence, (0, 1), JITTER[::-1]) ** 2


def _observe(belief: _Belief | None, time: float, joints: Joints, confidence: PerJoint) -> _Belief:
    if belief is None or not belief.continues_at(time):
        return _Belief.first(time, joints, _variance(confidence))
    return belief.advanced(time).told(joints, _variance(confidence))


class CausalFilter:
    """Uses only the frames so far. Leave out frames that show no wearer."""

    def __init__(self) -> None:
        self._belief: _Belief | None = None
        self._length_sum, self._weight = np.zeros(JOINT_COUNT - 1), np.zeros(JOINT_COUNT - 1)

    def __call__(self, time: float, joints: Joints, confidence: PerJoint, surface: PerJoint) -> Joints:
        """`surface` is the scene's distance along each joint's ray, or 0."""
        self._belief = _observe(self._belief, time, joints, confidence)
        weight = _bone_weights(confidence)
        self._length_sum += weight * _lengths(joints)
        self._weight += weight
        return constrain(self._belief.mean[:, 0], confidence, self._length_sum / self._weight, surface)


def smooth(times: np.ndarray, joints: Joints, confidence: PerJoint, surface: PerJoint) -> Joints:
    """The Rauch–Tung–Striebel smoother, which also uses the frames to come."""
    beliefs: list[_Belief] = []
    for frame in zip(times.tolist(), joints, confidence, strict=True):
        beliefs.append(_observe(beliefs[-1] if beliefs else None, *frame))
    means = np.array([belief.mean for belief in beliefs])
    for n in reversed(range(len(beliefs) - 1)):
        now, later = beliefs[n], beliefs[n + 1].time
        if now.continues_at(later):
            expected = now.advanced(later)
            gain = now.covariance @ now.step_to(later).T @ np.linalg.inv(expected.covariance)
            means[n] += gain @ (means[n + 1] - expected.mean)
    return constrain(means[:, :, 0], confidence, steady_lengths(joints, confidence), surface)


def steady_lengths(joints: Joints, confidence: PerJoint) -> Float[np.ndarray, "14"]:
    return np.average(_lengths(joints), 0, _bone_weights(confidence))


def constrain(joints: Joints, confidence: PerJoint, lengths: Float[np.ndarray, "14"], surface: PerJoint) -> Joints:
    """Towards steady bones, and back onto a surface that a joint has just entered. Unsure joints give way most."""
    give = np.sqrt(_variance(confidence))
    shares = give @ np.abs(_BONE_FROM_JOINTS).T
    for _ in range(8):
        bones = _BONE_FROM_JOINTS @ joints
        excess = bones * (1 - lengths / np.linalg.norm(bones, axis=-1).clip(1e-6))[..., None]
        joints = joints - 0.5 * give[..., None] * (_BONE_FROM_JOINTS.T @ (excess / shares[..., None]))
    distance = np.linalg.norm(joints, axis=-1).clip(1e-6)
    inside = (distance + FLESH - surface) * (surface > 0)
    # The push fades out with depth, so that a joint on its way under a table does not jump.
    push = inside.clip(0) * (1 - inside / DEEPEST_PENETRATION).clip(0, 1)
    return (joints * (1 - push / distance)[..., None]).astype(np.float32)


def _lengths(joints: Joints) -> np.ndarray:
    return bone_lengths(torch.from_numpy(joints)).numpy()


def _bone_weights(confidence: PerJoint) -> np.ndarray:
    return 1 / (_variance(confidence) @ np.abs(_BONE_FROM_JOINTS).T)
