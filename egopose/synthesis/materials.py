"""Random surface materials. Colours are linear RGB albedo."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32, Int

from egopose.synthesis.textures import choose_texture, look_up

Rng = np.random.Generator


@dataclass(frozen=True, eq=False)
class Material:
    colour: np.ndarray
    accent: np.ndarray
    texture: int
    repeat: float
    """Metres after which the texture repeats."""
    gloss: float = 0.0


class Palette:
    """Materials packed into arrays, to be looked up for many pixels at once."""

    def __init__(self, materials: Sequence[Material]) -> None:
        self.colours = np.array([material.colour for material in materials], np.float32)
        self.changes = np.array([material.accent for material in materials], np.float32) - self.colours
        self.textures = np.array([material.texture for material in materials], np.int32)
        self.frequencies = np.array([1 / material.repeat for material in materials], np.float32)
        self.gloss = np.array([material.gloss for material in materials], np.float32)

    def albedo(self, ids: Int[np.ndarray, "points"], u: np.ndarray, v: np.ndarray) -> Float32[np.ndarray, "points 3"]:
        frequency = self.frequencies.take(ids)
        blend = look_up(self.textures.take(ids), u * frequency, v * frequency)
        return self.colours.take(ids, 0) + blend * self.changes.take(ids, 0)


def _linear(hue: float, saturation: float, value: float) -> np.ndarray:
    return np.array(colorsys.hsv_to_rgb(hue % 1, saturation, value)) ** 2.2


def any_colour(rng: Rng, dark: float = 0.2, neutral: float = 0.35) -> np.ndarray:
    """Near black, grey to white, or any hue, with the first two as likely as given."""
    draw = rng.random()
    if draw < dark:
        return _linear(rng.random(), rng.uniform(0, 0.3), rng.uniform(0.07, 0.25))
    if draw < dark + neutral:
        return _linear(rng.random(), rng.uniform(0, 0.12), rng.uniform(0.3, 0.95))
    return _linear(rng.random(), 0.12 + 0.75 * rng.random() ** 1.5, rng.uniform(0.25, 0.9))


def plain(rng: Rng, colour: np.ndarray | None = None, repeat: float = 1.0) -> Material:
    colour = any_colour(rng) if colour is None else colour
    texture = choose_texture(rng, "mottled", "scuffed", "folds")
    accent = colour * rng.uniform(0.35, 0.95)
    return Material(colour, accent, texture, repeat * rng.uniform(0.6, 2), float(rng.choice([0, 0.05, 0.25])))


def wood(rng: Rng, pattern: str = "grain") -> Material:
    colour = _linear(rng.uniform(0.04, 0.11), rng.uniform(0.25, 0.7), rng.uniform(0.3, 0.92))
    accent = colour * rng.uniform(0.3, 0.85)
    return Material(colour, accent, choose_texture(rng, pattern), rng.uniform(0.9, 2), rng.uniform(0, 0.2))


def patterned(rng: Rng, repeat: float, *patterns: str) -> Material:
    texture = choose_texture(rng, *patterns or ("stripes", "blotches", "picture", "mottled"))
    return Material(any_colour(rng), any_colour(rng), texture, repeat * rng.uniform(0.5, 2))


def printed(rng: Rng) -> Material:
    paper = np.full(3, rng.uniform(0.6, 0.95))
    return Material(paper, paper * 0.03, choose_texture(rng, "print", "print", "picture"), rng.uniform(0.25, 0.7))


def hard(rng: Rng) -> Material:
    return wood(rng) if rng.random() < 0.45 else plain(rng, any_colour(rng, dark=0.35, neutral=0.4))


def upholstery(rng: Rng) -> Material:
    return patterned(rng, 0.7) if rng.random() < 0.2 else plain(rng, any_colour(rng, dark=0.4, neutral=0.2))


def flooring(rng: Rng) -> Material:
    draw = rng.random()
    if draw < 0.25:
        return wood(rng, "planks")
    if draw < 0.5:
        return patterned(rng, 2.0, "tiles", "tiles", "tiles", "mottled", "blotches", "picture")
    return plain(rng, any_colour(rng, dark=0.08, neutral=0.62), repeat=2.0)


def ground(rng: Rng) -> Material:
    """Grass, earth or paving."""
    colour = _linear(rng.uniform(0.07, 0.33), rng.uniform(0, 0.7), rng.uniform(0.35, 0.75))
    texture = choose_texture(rng, "mottled", "mottled", "scuffed", "tiles")
    return Material(colour, colour * rng.uniform(0.2, 0.6), texture, rng.uniform(1, 3))


def wall(rng: Rng) -> Material:
    if rng.random() < 0.25:
        return patterned(rng, 2.5, "stripes", "tiles", "picture", "picture", "blotches")
    return plain(rng, any_colour(rng, dark=0.05, neutral=0.45), repeat=2.5)


def cloth(rng: Rng) -> Material:
    draw = rng.random()
    if draw < 0.22:
        return patterned(rng, 0.3)
    colour = any_colour(rng, dark=0.36, neutral=0.24)
    if draw < 0.47:
        accent = any_colour(rng, dark=0.15, neutral=0.5)
        return Material(colour, accent, choose_texture(rng, "emblem"), rng.uniform(0.3, 0.6))
    return Material(colour, colour * rng.uniform(0.6, 1), choose_texture(rng, "mottled"), rng.uniform(0.2, 0.6))


def skin(rng: Rng) -> Material:
    tone = rng.beta(1.4, 0.9)
    colour = _linear(rng.uniform(0.025, 0.085), rng.uniform(0.45, 0.6) - 0.27 * tone, 0.28 + 0.66 * tone)
    accent = colour * rng.uniform(0.55, 0.95) * (1, 0.9, 0.88)
    return Material(colour, accent, choose_texture(rng, "mottled"), rng.uniform(0.15, 0.5), rng.uniform(0.02, 0.15))


def hair(rng: Rng) -> np.ndarray:
    return _linear(rng.uniform(0.04, 0.12), rng.uniform(0.1, 0.6), 0.08 + 0.6 * rng.random() ** 3)
