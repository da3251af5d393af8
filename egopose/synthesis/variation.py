"""Other ways to make a captured motion, since a network learns a few hundred clips by heart."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from egopose.synthesis import gestures
from egopose.synthesis.posture import SIDE_SIGNS, UP, Limbs, Motion, about, reach, tilt, unit

BORROWED_ARMS = 0.25
"""The share of varied excerpts whose arms are those of another clip."""

# How far each ankle moves, in leg lengths: the mean and the spread outward, and the spread forward.
_STEP_OUT, _STEP_SPREAD = 0.05, np.array([0.11, 0.17])
_CROUCH = 0.04
# Spreads in degrees: of a leg's turn about its length, and of the chest's pitch, roll and yaw.
_TURNOUT, _LEAN = 14.0, np.array([7.0, 5.0, 12.0])
_ARM_SWING = 12.0
# An ankle this near to the lower one's height, in leg lengths, is taken to stand on the floor.
_PLANTED = 0.08


def vary(rng: np.random.Generator, motion: Motion, times: Float[np.ndarray, "frames"]) -> Motion:
    """With other steps, another lean and another swing of the arms. Feet that stood on the floor still do."""
    strength = rng.uniform(0, 1.5)

    def drift(*shape: int) -> np.ndarray:
        return strength * gestures.wander(rng, times, lambda: rng.normal(0, 1, shape))

    lean = motion.chest @ tilt(_LEAN * drift(3)) @ motion.chest.mT
    turnout = np.radians(_TURNOUT) * drift(2)
    steps = (_STEP_SPREAD * drift(2, 2) + (strength * _STEP_OUT, 0)) * np.c_[SIDE_SIGNS, np.ones(2)]
    moved = replace(
        motion,
        chest=lean @ motion.chest,
        head=lean @ motion.head,
        arms=_each_turned(motion.arms, about(np.radians(_ARM_SWING) / np.sqrt(3) * drift(2, 3))),
    )
    if motion.support != "floor":
        return moved
    across = unit(motion.pelvis[:, None, :, 0] * (1, 1, 0))
    shifts = steps[..., :1] * across + steps[..., 1:] * np.cross(UP, across)
    legs = _stepped(motion.legs, shifts, _CROUCH * drift(1))
    legs = _each_turned(legs, about(unit(legs.upper + legs.lower), -turnout))
    return replace(moved, legs=legs, feet=about(UP, turnout) @ motion.feet)


def _stepped(legs: Limbs, shifts: Float[np.ndarray, "frames 2 3"], crouch: Float[np.ndarray, "frames 1"]) -> Limbs:
    """The hips sink as far as it takes for the planted feet to reach their new places."""
    before = (legs.upper + legs.lower) / 2
    ankles, heights = before + shifts, before[..., 2]
    planted = (heights < heights.min(1, keepdims=True) + _PLANTED) & (heights < -0.5)
    lowest = -np.sqrt((1 - np.square(ankles[..., :2]).sum(-1)).clip(0))
    needed = np.where(planted, lowest - heights, -np.inf).max(1, keepdims=True)
    ankles[..., 2] += np.maximum(crouch, needed) * planted.any(1, keepdims=True)
    return reach(ankles, np.cross(ankles, legs.hinge))


def _each_turned(limbs: Limbs, rotations: Float[np.ndarray, "frames 2 3 3"]) -> Limbs:
    return Limbs(*(np.matvec(rotations, vectors) for vectors in (limbs.upper, limbs.lower, limbs.hinge)))
