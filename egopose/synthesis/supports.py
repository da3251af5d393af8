"""Furniture fitted to a posed body, so that the body rests on it and never passes through it."""

import numpy as np

from egopose.bodies.rig import pair
from egopose.synthesis import furniture, materials
from egopose.synthesis.activities import STAIR_GOING
from egopose.synthesis.body import Body, Posed, template
from egopose.synthesis.furniture import Piece
from egopose.synthesis.posture import UP, Motion, about
from egopose.synthesis.solids import spanning

Rng = np.random.Generator
GAP = 0.002


class DoesNotFit(Exception):
    """This motion cannot be supported; draw another."""


def support(rng: Rng, body: Body, motion: Motion, posed: Posed) -> tuple[Posed, Piece]:
    """The body, raised if it lies on a bed, and what holds it up."""
    match motion.support:
        case "seat":
            piece = _seat(rng, posed)
            return posed, piece + (_table_ahead(rng, posed) if rng.random() < 0.3 else [])
        case "desk":
            return posed, _seat(rng, posed) + _table_under_arms(rng, posed)
        case "table":
            return posed, _table_under_arms(rng, posed)
        case "wall":
            back = posed.vertices[..., 1].max() + GAP
            return posed, [
                spanning((-rng.uniform(0.5, 3), back, 0), (rng.uniform(0.5, 3), back + 0.2, 2.5), materials.wall(rng))
            ]
        case "bed":
            height = rng.uniform(0.35, 0.6)
            middle = (0, posed.vertices[..., 1].max() - 0.95, 0)
            return posed.shifted(UP * (height + GAP)), [s.moved(np.eye(3), middle) for s in furniture.bed(rng, height)]
        case "stairs":
            return posed, _stairs(rng, posed, STAIR_GOING * body.leg_length)
        case "floor":
            return posed, []


def _clear_of(posed: Posed, piece: Piece) -> Piece:
    """Drop the trimmings that the body moves through. The first solid is essential."""
    points = posed.vertices[:, ::2].reshape(-1, 3)
    if piece[0].touches(points):
        raise DoesNotFit
    return [piece[0], *(solid for solid in piece[1:] if not solid.touches(points))]


def _seat(rng: Rng, posed: Posed) -> Piece:
    hips = posed.bones[:, pair("hip")].mean(1)
    lowest = hips[:, 2].argmin()
    leftward = posed.rotations[lowest, 0, :, 0]
    facing, origin = about(UP, np.arctan2(leftward[1], leftward[0])), hips[lowest] * (1, 1, 0)
    x, y, z = ((posed.vertices.reshape(-1, 3) - origin) @ facing).T
    beside = np.abs(x) < 0.3
    height = z[beside & (y > -0.14) & (z > hips[lowest, 2] - 0.2)].min() - GAP
    front = max(y[beside & (z < height)].max(initial=-np.inf) + 0.01, -0.32)
    back = max(y[beside & (z < height + 0.55)].max() + GAP, front + 0.3)
    if height < 0.22 or front > -0.06:
        raise DoesNotFit
    make = (furniture.chair, furniture.chair, furniture.row_of_chairs, furniture.sofa)[rng.integers(4)]
    middle = origin + facing @ (0, (front + back) / 2, 0)
    return _clear_of(posed, [solid.moved(facing, middle) for solid in make(rng, height, back - front)])


def _table_under_arms(rng: Rng, posed: Posed) -> Piece:
    arms = template().arm_share > 0.5
    hands = posed.vertices[:, (template().share("left_wrist") + template().share("right_wrist")) > 0.5]
    trunk = posed.vertices[:, ~arms]
    level_with_hands = np.abs(trunk[..., 2] - hands[..., 2].min()) < 0.04
    edge = trunk[level_with_hands][:, 1].min() - rng.uniform(0.03, 0.1)
    over = posed.vertices[:, arms][posed.vertices[:, arms, 1] < edge]
    if not len(over) or not 0.55 < over[:, 2].min() < 1.15:
        raise DoesNotFit
    return _clear_of(posed, _table_at(rng, edge, float(over[:, 2].min()) - GAP))


def _table_ahead(rng: Rng, posed: Posed) -> Piece:
    piece = _table_at(rng, posed.bones[:, pair("knee"), 1].min() - rng.uniform(0.1, 0.4), rng.uniform(0.35, 0.75))
    try:
        return _clear_of(posed, piece)
    except DoesNotFit:
        return []


def _table_at(rng: Rng, edge: float, height: float) -> Piece:
    depth = rng.uniform(0.55, 0.9)
    middle = (rng.uniform(-0.1, 0.1), edge - depth / 2, 0)
    return [solid.moved(about(UP, np.pi), middle) for solid in furniture.table(rng, height, depth)]


def _stairs(rng: Rng, posed: Posed, going: float) -> Piece:
    """Each tread rises to the lowest point that the body reaches above it."""
    _, y, z = posed.vertices.reshape(-1, 3).T
    tread = np.floor((y - posed.bones[0, pair("toe"), 1].max() + 0.24 * going) / going).astype(int)
    start = posed.bones[0, pair("toe"), 1].max() - 0.24 * going
    left, right, material = -rng.uniform(0.5, 1.2), rng.uniform(0.5, 1.2), materials.flooring(rng)
    tops = {index: z[tread == index].min() - GAP for index in range(tread.min() + 1, tread.max())}
    return [
        spanning((left, start + index * going, -0.01), (right, start + (index + 1) * going, top), material)
        for index, top in tops.items()
        if top > 0.02
    ]
