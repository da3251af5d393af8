"""Procedural arm movement: wrists travel between random key positions."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float
from scipy.interpolate import PchipInterpolator

from egopose.synthesis.posture import SIDE_SIGNS, Limbs, reach, unit

# Lowest and highest wrist position, in arm lengths from the shoulder: outward, forward, up.
GESTURES = {
    "hang": ((0.12, -0.15, -1.0), (0.3, 0.3, -0.9)),
    "lap": ((-0.2, 0.42, -0.8), (0.15, 0.65, -0.62)),
    "hold": ((-0.3, 0.45, -0.55), (0.2, 0.8, 0.0)),
    "reach": ((-0.35, 0.6, -0.7), (0.7, 1.0, 0.4)),
    "ahead": ((-0.3, 0.9, -0.4), (0.1, 1.1, 0.15)),
    "clasp": ((-0.34, 0.45, -0.75), (-0.2, 1.05, 0.1)),
    "across": ((-0.75, 0.45, -0.6), (-0.25, 0.85, 0.1)),
    "wide": ((0.5, -0.2, -0.7), (1.0, 0.5, 0.4)),
    "crossed": ((-0.6, 0.42, -0.5), (-0.35, 0.55, -0.2)),
    "face": ((-0.15, 0.35, -0.1), (0.15, 0.6, 0.25)),
    "hips": ((0.02, -0.05, -0.78), (0.12, 0.15, -0.65)),
    "behind": ((-0.1, -0.45, -0.9), (0.2, -0.3, -0.75)),
    "overhead": ((0.0, 0.1, 0.4), (0.5, 0.6, 0.9)),
    "desk": ((-0.2, 0.55, -0.4), (0.35, 0.85, -0.37)),
    "propped": ((0.0, 0.62, -0.76), (0.25, 0.66, -0.72)),
}
EVERYDAY = (*["hang"] * 5, *["hold", "reach"] * 3, "lap", "ahead", "ahead", "wide", "wide", "clasp", "across")
ANY = (*EVERYDAY, "crossed", "face", "hips", "behind", "overhead")
SEATED = (*["lap", "hold"] * 4, "reach", "reach", "ahead", "wide", "crossed", "face", "clasp", "across")


def wander(rng: np.random.Generator, times: Float[np.ndarray, "frames"], draw: Callable[[], np.ndarray]) -> np.ndarray:
    """Smooth movement through values drawn about a second apart. It never overshoots them."""
    gaps = rng.uniform(0.7, 1.5, int(times[-1] / 0.7) + 3)
    keys = np.cumsum(gaps) - gaps[0] - rng.uniform(0, 0.7)
    return PchipInterpolator(keys, np.stack([draw() for _ in keys]))(times)


def move_arms(
    rng: np.random.Generator,
    times: Float[np.ndarray, "frames"],
    gestures: Sequence[str],
    swing: np.ndarray | float = 0.0,
) -> Limbs:
    """`swing`, in arm lengths, carries the left wrist forward and the right one back."""

    def draw() -> np.ndarray:
        names = rng.choice(gestures, 2)
        together = rng.random() < 0.55
        wrists = np.array([rng.uniform(*GESTURES[name]) for name in (names[[0, 0]] if together else names)])
        if together and rng.random() < 0.5:
            wrists[1] = wrists[0] + rng.normal(0, 0.025, 3)
        return np.c_[wrists, rng.uniform(0.15, 1.0, 2)]

    outward, forward, up, flare = np.moveaxis(wander(rng, times, draw), -1, 0)
    forward = forward + np.multiply.outer(swing, SIDE_SIGNS)
    # A wrist passing the trunk goes around it.
    beside = np.clip((0.36 - np.abs(forward - 0.04)) / 0.15, 0, 1)
    outward = outward + beside * np.clip(0.08 - outward, 0, None)
    wrists = np.stack([outward * SIDE_SIGNS, -forward, up], -1)
    # Elbows point back when the wrist is low, down when it is ahead, and more or less outward.
    along = unit(wrists)
    elbows = np.stack([flare * SIDE_SIGNS, -along[..., 2], along[..., 1] - 0.3], -1)
    return reach(wrists, elbows)


def move_hands(rng: np.random.Generator, times: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames 2 4"]:
    return wander(rng, times, lambda: rng.uniform((-0.9, -0.55, -0.1, 0.2), (1.3, 0.55, 1.25, 1.1), (2, 4)))


def shrug(rng: np.random.Generator, times: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames 2 2"]:
    return wander(rng, times, lambda: rng.normal(0, 0.07, 2) + rng.normal(0, 0.035, (2, 2)))
