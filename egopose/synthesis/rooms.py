"""Procedural rooms and outdoor ground, furnished around where the body moves."""

import numpy as np
from jaxtyping import Float

from egopose.synthesis import furniture, materials
from egopose.synthesis.furniture import Piece
from egopose.synthesis.posture import UP, about
from egopose.synthesis.solids import Solid, spanning, standing

Rng = np.random.Generator
OUTDOOR_SHARE = 0.08
OUTDOOR_REACH = 40.0


def build_room(rng: Rng, swept: Float[np.ndarray, "points 3"], supports: Piece) -> list[Solid]:
    """Floor, walls and furniture that touch neither `swept`, the body over time, nor its supports."""
    turn = about(UP, rng.uniform(0, 2 * np.pi) if rng.random() < 0.75 else rng.normal(0, 0.05))
    taken = np.concatenate([swept, *(_lattice(solid) for solid in supports)]) @ turn
    low, high = taken[:, :2].min(0), taken[:, :2].max(0)
    low, high = low - 0.1 - rng.gamma(2, 0.9, 2), high + 0.1 + rng.gamma(2, 0.9, 2)
    if rng.random() < OUTDOOR_SHARE:
        solids = [
            spanning((-OUTDOOR_REACH, -OUTDOOR_REACH, -0.1), (OUTDOOR_REACH, OUTDOOR_REACH, 0), materials.ground(rng))
        ]
    else:
        solids = _shell(rng, low, high, max(rng.uniform(2.4, 3.4), swept[:, 2].max() + 0.3))
    solids += _floor_marks(rng, low, high)
    solids += _furnish(rng, low, high, taken, swept @ turn)
    return supports + [solid.moved(turn, (0, 0, 0)) for solid in solids]


def _lattice(solid: Solid) -> Float[np.ndarray, "points 3"]:
    """Points through a solid, close enough together to keep furniture out of it."""
    steps = [np.linspace(-half, half, 2 + int(half / 0.15)) for half in solid.half_size]
    return np.stack(np.meshgrid(*steps), -1).reshape(-1, 3) @ solid.rotation.T + solid.centre


def _shell(rng: Rng, low: np.ndarray, high: np.ndarray, height: float) -> list[Solid]:
    paint = materials.wall(rng)
    solids = [
        spanning((*low, -0.1), (*high, 0), materials.flooring(rng)),
        spanning((*low, height), (*high, height + 0.1), materials.plain(rng)),
    ]
    middle, half = (low + high) / 2, (high - low) / 2
    skirting = materials.hard(rng) if rng.random() < 0.5 else None
    for side in range(4):
        length, distance = half[side % 2], half[1 - side % 2]
        finish = paint if rng.random() < 0.85 else materials.wall(rng)
        wall = [spanning((-length - 0.1, distance, 0), (length + 0.1, distance + 0.1, height), finish)]
        if skirting:
            wall.append(spanning((-length, distance - 0.015, 0), (length, distance, 0.1), skirting))
        for _ in range(rng.integers(3)):  # doors, windows and pictures
            at = (rng.uniform(-length, length), distance, float(rng.choice([0, rng.uniform(0.7, 1.3)])))
            finish = materials.hard(rng) if rng.random() < 0.5 else materials.patterned(rng, 1.5, "picture")
            wall.append(standing(at, (rng.uniform(0.5, 1.4), 0.04, 2.0 - at[2]), finish))
        solids += [solid.moved(about(UP, side * np.pi / 2), (*middle, 0)) for solid in wall]
    return solids


def _floor_marks(rng: Rng, low: np.ndarray, high: np.ndarray) -> list[Solid]:
    """Rugs, tape and cables: things that look like objects and have no height."""
    sizes = [rng.uniform(0.6, 2.8, 2) for _ in range(rng.choice([0, 0, 1, 2]))]
    sizes += [rng.uniform((0.015, 0.05), (float(rng.choice([0.05, 0.4])), 0.9)) for _ in range(rng.integers(10))]
    return [
        standing((0, 0, 0), (*size, 0.0002 * (layer + 1)), materials.upholstery(rng)).moved(
            about(UP, rng.uniform(0, np.pi) * (min(size) < 0.6)), (*rng.uniform(low, high), 0)
        )
        for layer, size in enumerate(sizes)
    ]


def _furnish(rng: Rng, low: np.ndarray, high: np.ndarray, taken: np.ndarray, swept: np.ndarray) -> list[Solid]:
    solids: list[Solid] = []
    for _ in range(rng.integers(6, 30)):
        piece = furniture.PIECES[rng.integers(len(furniture.PIECES))](rng)
        reach = [(solid.centre, np.abs(solid.rotation) @ solid.half_size) for solid in piece]
        box = spanning(np.min([c - h for c, h in reach], 0), np.max([c + h for c, h in reach], 0), piece[0].material)
        bearing = rng.uniform(0, 2 * np.pi)
        spot = swept[rng.integers(len(swept)), :2] + (0.5 + 2.7 * rng.random() ** 1.3) * np.array(
            [np.cos(bearing), np.sin(bearing)]
        )
        turn = about(UP, rng.integers(4) * np.pi / 2 if rng.random() < 0.6 else bearing + rng.normal(-np.pi / 2, 0.8))
        # What would stick out of the room is pushed back against the wall.
        corners = _lattice(box.moved(turn, (0, 0, 0)))[:, :2]
        shift = (*np.minimum(np.maximum(spot, low - corners.min(0)), high - corners.max(0)), 0)
        box = box.moved(turn, shift)
        if not box.touches(taken, margin=0.05):
            solids += [solid.moved(turn, shift) for solid in piece]
            taken = np.concatenate([taken, _lattice(box)])
    return solids
