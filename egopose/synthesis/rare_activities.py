"""Postures at and past the edges of the everyday ones, where a model that has not seen them misplaces the legs."""

from dataclasses import replace

import numpy as np

from egopose.synthesis import gestures
from egopose.synthesis.activities import (
    Controls,
    Repertoire,
    Rng,
    Times,
    bend,
    planted_feet,
    sit,
    stand,
    upright,
    walk,
    within,
)


def _looking_ahead(rng: Rng, controls: Controls) -> Controls:
    """A level head over a stooping trunk sees the legs far back, where a kneeling person's would be."""
    return replace(controls, head_levelling=rng.uniform(0.5, 1.1))


def squat_back(rng: Rng, times: Times) -> Controls:
    """As in exercise: the hips go back, and the knees stay over the feet."""
    ankles = planted_feet(rng, times, (0.08, 0.3), (-0.04, 0.04))
    depth, back = within(rng, times, [0.4], [1]), rng.uniform(0.2, 0.45)
    hips = upright(rng, times, ankles, sway=0.02) + depth * (0, back, -rng.uniform(0.25, 0.62))
    controls = replace(stand(rng, times), hips=hips, ankles=ankles, knee_spread=rng.uniform(0.1, 0.9))
    controls.pelvis_angles[:, :1] += depth * (100 * back + rng.uniform(-10, 8))  # the trunk balances the hips
    controls.gestures = ("ahead", "ahead", "clasp", "hold", "reach", "wide", "lap", "face")
    return _looking_ahead(rng, controls)


def crouch(rng: Rng, times: Times) -> Controls:
    """On the toes, with the hips over the heels."""
    ankles = planted_feet(rng, times, (0.08, 0.22), (-0.08, 0.08))
    hips = within(rng, times, (-0.03, 0.05, 0.27), (0.03, 0.2, 0.36))
    pelvis = within(rng, times, (5, -4, -8), (30, 4, 8))
    spine = within(rng, times, (0, -8, -20), (25, 8, 20))
    spread, pitch = rng.uniform(0.1, 0.8), rng.uniform(10, 45)
    return _looking_ahead(rng, Controls(hips, ankles, pelvis, spine, gestures.SEATED, "floor", spread, pitch))


def lunge(rng: Rng, times: Times) -> Controls:
    """Forward or to the side."""
    if rng.random() < 0.65:
        ankles = planted_feet(rng, times, (0.08, 0.2), (0.3, 0.55))
        ankles[:, rng.integers(2), 1] *= -1
    else:
        ankles = planted_feet(rng, times, (0.35, 0.6), (-0.08, 0.08))
    hips = upright(rng, times, ankles, sway=0.15) - within(rng, times, (0, 0, 0), (0, 0, 0.3))
    controls = replace(stand(rng, times), hips=hips, ankles=ankles)
    controls.pelvis_angles[:, 0] += rng.uniform(0, 20)
    return _looking_ahead(rng, controls)


def stoop(rng: Rng, times: Times) -> Controls:
    controls = bend(rng, times)
    controls.hips[:, 1] += rng.uniform(0, 0.1)
    controls.spine_angles[:, 0] += rng.uniform(0, 20)
    return replace(controls, head_levelling=rng.uniform(0, 1))


def sit_freely(rng: Rng, times: Times) -> Controls:
    """The feet are anywhere from under the seat to stretched out, and the trunk from reclined to over the knees."""
    ahead = rng.uniform(0.15, 0.85)
    ankles = planted_feet(rng, times, (0.03, 0.35), (ahead - 0.12, ahead + 0.12))
    hips = np.tile([0, 0, rng.uniform(0.42, 0.62)], (len(times), 1))
    pelvis = np.tile([rng.uniform(-35, 20), 0, 0], (len(times), 1))
    controls = replace(sit(rng, times), hips=hips, ankles=ankles, pelvis_angles=pelvis)
    return replace(controls, foot_pitch=np.interp(ahead, (0.15, 0.4, 0.65, 0.85), (35, 0, 0, -25)), head_levelling=0.8)


def look_up_or_down(rng: Rng, times: Times) -> Controls:
    controls = (stand, walk, sit)[rng.integers(3)](rng, times)
    return replace(controls, nod=rng.choice([-0.7, 1, 1]) * rng.uniform(12, 30))


RARE_ACTIVITIES: Repertoire = {
    "squat_back": (squat_back, 13),
    "crouch": (crouch, 3),
    "lunge": (lunge, 5),
    "stoop": (stoop, 5),
    "sit_freely": (sit_freely, 11),
    "look_up_or_down": (look_up_or_down, 8),
}
