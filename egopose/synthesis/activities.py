"""Procedural whole-body motion. Lengths are in leg lengths, and a planted ankle is at height 0."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from egopose.synthesis import gestures
from egopose.synthesis.gestures import wander
from egopose.synthesis.posture import LEFTWARD, SIDE_SIGNS, UP, Motion, Support, about, reach, tilt, unit

HALF_HIP_WIDTH = 0.125
STAIR_GOING = 0.36

Times = Float[np.ndarray, "frames"]
Rng = np.random.Generator


@dataclass
class Controls:
    """What an activity decides. Angles are degrees of pitch, roll and yaw."""

    hips: np.ndarray
    ankles: np.ndarray
    pelvis_angles: np.ndarray
    spine_angles: np.ndarray
    gestures: Sequence[str] = gestures.ANY
    support: Support = "floor"
    knee_spread: np.ndarray | float = 0.15
    foot_pitch: np.ndarray | float = 0.0
    arm_swing: np.ndarray | float = 0.0
    clearance: np.ndarray | None = field(default_factory=lambda: np.zeros(1))
    heading: np.ndarray = field(default_factory=lambda: np.zeros(1))
    path: np.ndarray = field(default_factory=lambda: np.zeros(3))
    head_levelling: float = 0.4
    """The share of the chest's stoop that the neck takes back."""
    nod: float = 0.0


Repertoire = Mapping[str, tuple[Callable[[Rng, Times], Controls], float]]
"""Each activity with how often it is drawn."""


def within(rng: Rng, times: Times, low: Sequence[float], high: Sequence[float]) -> np.ndarray:
    return wander(rng, times, lambda: rng.uniform(low, high))


def planted_feet(rng: Rng, times: Times, apart: tuple[float, float], ahead: tuple[float, float]) -> np.ndarray:
    """Both ankles planted for the whole sequence."""
    ankles = np.stack([rng.uniform(*apart, 2) * SIDE_SIGNS, -rng.uniform(*ahead, 2), np.zeros(2)], -1)
    return np.tile(ankles, (len(times), 1, 1))


def upright(rng: Rng, times: Times, ankles: np.ndarray, sway: float = 0.05) -> np.ndarray:
    """Hips over the feet, about as high as the legs allow."""
    hips = ankles.mean(1) + within(rng, times, (-sway, -sway - 0.04, 0), (sway, sway, 0))
    spans = ankles - hips[:, None] - np.outer(SIDE_SIGNS, LEFTWARD) * HALF_HIP_WIDTH
    tallest = np.sqrt(1 - np.square(spans[..., :2]).sum(-1).max(-1).clip(max=0.8))
    hips[:, 2] = tallest - wander(rng, times, lambda: rng.exponential(0.012, 1))[:, 0]
    return hips


def stand(rng: Rng, times: Times) -> Controls:
    stride = float(rng.choice([0.08, 0.08, 0.35]))
    ankles = planted_feet(rng, times, (0.07, 0.2 + stride / 2), (-stride, stride))
    pelvis = within(rng, times, (-5, -4, -12), (7, 4, 12))
    return Controls(upright(rng, times, ankles), ankles, pelvis, within(rng, times, (-6, -8, -20), (16, 8, 20)))


def reach_out(rng: Rng, times: Times) -> Controls:
    controls = stand(rng, times)
    controls.gestures = ("reach", "reach", "ahead", "wide", "overhead", "hang")
    controls.spine_angles = within(rng, times, (-10, -20, -35), (25, 20, 35))
    return controls


def kick(rng: Rng, times: Times) -> Controls:
    controls = stand(rng, times)
    lifted = rng.integers(2)
    controls.ankles[:, lifted] += within(rng, times, (0, -0.75, 0.03), (0.4, 0.45, 0.6)) * (1 - 2 * lifted, 1, 1)
    controls.hips[:, :2] = (controls.hips[:, :2] + controls.ankles[:, 1 - lifted, :2]) / 2
    return controls


def bend(rng: Rng, times: Times) -> Controls:
    controls = stand(rng, times)
    depth = within(rng, times, [0], [1])
    controls.hips += depth * (0, 0.18, -rng.uniform(0.02, 0.25))
    controls.pelvis_angles[:, :1] += depth * rng.uniform(25, 55)
    controls.spine_angles[:, :1] += depth * 25
    controls.gestures = ("reach", "ahead", "lap", "lap", "hold", "hang")
    return controls


def squat(rng: Rng, times: Times) -> Controls:
    controls = stand(rng, times)
    depth = within(rng, times, [0.05], [1])
    controls.hips += depth * (0, 0.22, -rng.uniform(0.4, 0.62))
    controls.pelvis_angles[:, :1] += depth * rng.uniform(12, 35)
    controls.knee_spread = rng.uniform(0.1, 0.6)
    controls.gestures = ("ahead", "ahead", "hold", "clasp", "reach", "wide", "face")
    return controls


def jump(rng: Rng, times: Times) -> Controls:
    controls = stand(rng, times)
    wave = np.sin(2 * np.pi * (times / rng.uniform(0.8, 1.2) + rng.random()))
    crouch = (-wave).clip(0)[:, None] * rng.uniform(0.15, 0.3)
    controls.hips += crouch * (0, 0.4, -1)
    controls.pelvis_angles[:, :1] += crouch * 80
    controls.clearance = wave.clip(0) * rng.uniform(0.1, 0.35)
    controls.foot_pitch = wave.clip(0)[:, None] * 30
    return controls


def walk(rng: Rng, times: Times, rise: float = 0.0) -> Controls:
    step = STAIR_GOING if rise else rng.uniform(0.3, 0.8)
    steps = times * rng.uniform(1.2, 1.9) + rng.uniform(0, 2)
    # Each foot rests for one step and swings through the next.
    stride, phase = np.divmod(steps[:, None] + [0, 1], 2)
    flight = (phase - 1).clip(0)
    progress = 2 * (stride + flight**2 * (3 - 2 * flight)) - [0, 1] + 0.5
    lead = progress - steps[:, None]
    arc = np.sin(np.pi * flight)
    width = np.broadcast_to(rng.uniform(0.06, 0.14) * SIDE_SIGNS, lead.shape)
    ankles = np.stack([width, -lead * step, lead * rise + arc * (0.1 + abs(rise))], -1)
    hips = np.outer(np.sqrt(0.99 - np.square(lead * step).min(1)) - 0.01 - abs(rise) / 2, UP)
    heading = 0 * times if rise else times * rng.normal(0, 0.35)
    forward = np.stack([np.sin(heading) * step, -np.cos(heading) * step, np.full_like(times, rise)], -1)
    return Controls(
        hips,
        ankles,
        within(rng, times, (-2, -3, -6), (8, 3, 6)),
        within(rng, times, (-4, -4, -12), (12, 4, 12)),
        gestures=gestures.ANY if rng.random() < 0.35 else ("hang",),
        support="stairs" if rise else "floor",
        foot_pitch=arc * (1 - flight) * 45,
        arm_swing=(lead[:, 1] - lead[:, 0]) * step * rng.uniform(0.1, 0.45),
        clearance=None if rise else np.zeros(1),
        heading=heading,
        path=np.cumsum(forward * np.diff(steps, prepend=0.5)[:, None], 0),
    )


def climb_stairs(rng: Rng, times: Times) -> Controls:
    return walk(rng, times, rise=rng.uniform(0.15, 0.22) * rng.choice([-1, 1]))


def sit(rng: Rng, times: Times) -> Controls:
    height = rng.uniform(0.45, 0.68)
    ankles = planted_feet(rng, times, (0.05, 0.33), (0.38, 0.78))
    ankles[..., :2] += wander(rng, times, lambda: rng.normal(0, 0.03, (2, 2)))
    hips = np.tile([0, 0, height], (len(times), 1))
    pelvis = np.tile([rng.uniform(-25, 8), 0, 0], (len(times), 1))
    spine = within(rng, times, (0, -10, -22), (rng.uniform(15, 45), 10, 22))
    controls = Controls(hips, ankles, pelvis, spine, gestures.SEATED, "seat", rng.uniform(-0.1, 0.5, 2))
    if rng.random() < 0.25:  # standing up or sitting down, halfway through
        risen = np.clip((times - times.mean()) * rng.choice([-0.8, 0.8]), 0, 1)[:, None]
        controls.hips += risen * (upright(rng, times, ankles) - hips)
        controls.pelvis_angles[:, :1] = pelvis[:, :1] * (1 - risen) + 35 * np.sin(np.pi * risen)
    elif rng.random() < 0.2:  # one knee over the other
        top = rng.integers(2)
        controls.ankles[:, top] = (-0.15 * SIDE_SIGNS[top], -0.62, 0.25)
    return controls


def sit_at_desk(rng: Rng, times: Times) -> Controls:
    hips = np.tile([0, 0, rng.uniform(0.5, 0.6)], (len(times), 1))
    pelvis = np.tile([rng.uniform(-8, 4), 0, 0], (len(times), 1))
    spine = within(rng, times, (3, -2, -10), (10, 2, 10))
    ankles = planted_feet(rng, times, (0.07, 0.3), (0.4, 0.75))
    return Controls(hips, ankles, pelvis, spine, ("desk", "desk", "desk", "face"), "desk")


def lean_on_table(rng: Rng, times: Times) -> Controls:
    controls = stand(rng, times)
    controls.pelvis_angles = np.tile([rng.uniform(8, 22), 0, 0], (len(times), 1))
    controls.spine_angles = within(rng, times, (6, -1, -8), (10, 1, 8))
    controls.gestures, controls.support = ("propped",), "table"
    return controls


def lean_on_wall(rng: Rng, times: Times) -> Controls:
    ankles = planted_feet(rng, times, (0.03, 0.25), (0.12, 0.35))
    hips = np.tile([0, 0, np.sqrt(0.98 - np.square(ankles[0, :, 1]).max())], (len(times), 1))
    pelvis = np.tile([rng.uniform(-8, 0), 0, 0], (len(times), 1))
    spine = within(rng, times, (-1, -5, -4), (4, 5, 4))
    return Controls(hips, ankles, pelvis, spine, (*gestures.SEATED, "hang"), "wall")


def kneel(rng: Rng, times: Times) -> Controls:
    # With the ankles a shin's length behind them, the knees rest on the floor as the thighs swing.
    sink = np.radians(within(rng, times, [0], [rng.uniform(10, 62)]))
    hips = np.c_[0 * times, np.sin(sink) / 2, np.cos(sink) / 2 - 0.06]
    ankles = planted_feet(rng, times, (0.1, 0.2), (-0.5, -0.49))
    pitch = np.full(2, 125.0)
    if rng.random() < 0.4:
        planted = rng.integers(2)
        ankles[:, planted, 1], ankles[:, planted, 2], pitch[planted] = -0.35, -0.04, 0
    angles = [within(rng, times, (0, -5, -12), (20, 5, 12)) for _ in range(2)]
    return Controls(hips, ankles, angles[0], angles[1], gestures.EVERYDAY, foot_pitch=pitch)


def sit_on_floor(rng: Rng, times: Times) -> Controls:
    crossed = rng.random() < 0.35
    apart, ahead = ((-0.15, 0), (0.3, 0.5)) if crossed else ((0.08, 0.4), (0.55, 1.0))
    ankles = planted_feet(rng, times, apart, ahead)
    pelvis = np.tile([rng.uniform(-35, -10), 0, 0], (len(times), 1))
    spine = within(rng, times, (10, -10, -20), (40, 10, 20))
    controls = Controls(np.tile([0, 0, 0.05], (len(times), 1)), ankles, pelvis, spine, gestures.SEATED)
    controls.knee_spread, controls.foot_pitch = (2.5 if crossed else 0.2), -rng.uniform(10, 55)
    return controls


def lie(rng: Rng, times: Times) -> Controls:
    ankles = planted_feet(rng, times, (0.06, 0.3), (0.55, 1.05))
    pelvis = np.tile([-rng.uniform(84, 90), 0, 0], (len(times), 1))
    spine = within(rng, times, (0, -6, -5), (8, 6, 5))
    support: Support = "bed" if rng.random() < 0.6 else "floor"
    hips = np.tile([0, 0, 0.06], (len(times), 1))
    return Controls(hips, ankles, pelvis, spine, ("hips", "hold", "lap", "crossed"), support, foot_pitch=-45)


ACTIVITIES: Repertoire = {
    "stand": (stand, 14),
    "walk": (walk, 17),
    "reach": (reach_out, 7),
    "kick": (kick, 4),
    "bend": (bend, 7),
    "squat": (squat, 7),
    "jump": (jump, 2),
    "stairs": (climb_stairs, 3),
    "sit": (sit, 19),
    "desk": (sit_at_desk, 7),
    "lean_on_table": (lean_on_table, 3),
    "lean_on_wall": (lean_on_wall, 2),
    "kneel": (kneel, 3),
    "sit_on_floor": (sit_on_floor, 3),
    "lie": (lie, 2),
}


def choose_activity(rng: Rng, repertoire: Repertoire) -> str:
    weights = np.array([weight for _, weight in repertoire.values()])
    return str(rng.choice(list(repertoire), p=weights / weights.sum()))


def glance(rng: Rng, times: Times) -> Float[np.ndarray, "frames 3 3"]:
    """Turns of the head against the chest."""
    middle = rng.normal((2, 0, 0), (7, 2, 5))
    return tilt(wander(rng, times, lambda: rng.normal(middle, (9, 4, 13)).clip((-25, -20, -50), (32, 20, 50))))


def perform(name: str, rng: Rng, times: Times, repertoire: Repertoire = ACTIVITIES) -> Motion:
    controls = repertoire[name][0](rng, times)
    pelvis = tilt(controls.pelvis_angles)
    chest = pelvis @ tilt(controls.spine_angles)
    # People hold their head more level than their chest, unless they are lying.
    stoop = np.arcsin(-chest[:, 1, 2]).clip(-0.3, 1.0)
    head = chest @ about(LEFTWARD, np.radians(controls.nod) - controls.head_levelling * stoop) @ glance(rng, times)

    leftward = pelvis[:, None, :, 0]
    outward = leftward * SIDE_SIGNS[:, None]
    targets = controls.ankles - controls.hips[:, None] - outward * HALF_HIP_WIDTH
    spread = np.broadcast_to(controls.knee_spread, 2)
    legs = reach(targets, np.cross(unit(targets), leftward) + outward * spread[:, None])
    foot_angles = np.zeros((len(times), 2, 3))
    foot_angles[..., 0] = controls.foot_pitch
    foot_angles[..., 2] = (rng.normal(6, 7, 2) + 25 * spread.clip(max=1) - 4) * SIDE_SIGNS

    facing = about(UP, np.broadcast_to(controls.heading, times.shape))
    return Motion(
        name=name,
        position=controls.path + np.einsum("fij,fj->fi", facing, controls.hips),
        pelvis=facing @ pelvis,
        chest=facing @ chest,
        head=facing @ head,
        arms=gestures.move_arms(rng, times, controls.gestures, controls.arm_swing),
        hands=gestures.move_hands(rng, times),
        shrugs=gestures.shrug(rng, times),
        legs=legs.turned(facing),
        feet=facing[:, None] @ tilt(foot_angles),
        clearance=controls.clearance,
        support=controls.support,
    )
