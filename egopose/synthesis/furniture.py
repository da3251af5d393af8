"""Furniture as lists of solids. Each piece stands on z = 0 about the origin, with its front towards −y."""

from collections.abc import Callable

import numpy as np

from egopose.synthesis import materials
from egopose.synthesis.materials import Material
from egopose.synthesis.posture import UP, about
from egopose.synthesis.solids import Shape, Solid, spanning, standing

Rng = np.random.Generator
Piece = list[Solid]


def _legs(rng: Rng, width: float, depth: float, height: float, material: Material) -> Piece:
    thickness = rng.uniform(0.02, 0.055)
    x, y = width / 2 - thickness, depth / 2 - thickness
    return [standing((i * x, j * y, 0), (thickness, thickness, height), material) for i in (-1, 1) for j in (-1, 1)]


def chair(rng: Rng, height: float | None = None, depth: float | None = None) -> Piece:
    """A stool or a chair, on legs or on a swivel foot. The seat comes first."""
    height, depth = height or rng.uniform(0.4, 0.52), depth or rng.uniform(0.38, 0.5)
    width, thickness = rng.uniform(0.4, 0.56), rng.uniform(0.03, 0.09)
    cover, frame = (materials.upholstery if rng.random() < 0.6 else materials.hard)(rng), materials.hard(rng)
    shape: Shape = "cushion" if rng.random() < 0.7 else "box"
    piece = [standing((0, 0, height - thickness), (width, depth, thickness), cover, shape)]
    if rng.random() < 0.25:
        piece.append(standing((0, 0, 0.05), (0.05, 0.05, height - thickness - 0.05), frame, "cylinder"))
        spoke = spanning((0, -0.02, 0.02), (0.3, 0.02, 0.06), frame)
        piece += [spoke.moved(about(UP, turn * 2 * np.pi / 5), (0, 0, 0)) for turn in range(5)]
    else:
        piece += _legs(rng, width, depth, height - thickness, frame)
    if rng.random() < 0.85:
        gap, top = rng.uniform(0, 0.2), rng.uniform(0.35, 0.58)
        piece.append(standing((0, depth / 2 + 0.03, height + gap), (width, 0.05, top - gap), cover, shape))
        piece += [standing((x, depth / 2 + 0.03, height - 0.03), (0.025, 0.025, top), frame) for x in (-0.15, 0.15)]
    if rng.random() < 0.25:
        piece += [
            standing((x * (width / 2 + 0.03), 0.03, height + 0.18), (0.05, depth * 0.8, 0.03), frame) for x in (-1, 1)
        ]
    return piece


def row_of_chairs(rng: Rng, height: float | None = None, depth: float | None = None) -> Piece:
    one = chair(rng, height, depth)
    pitch = 2 * one[0].half_size[0] + rng.uniform(0.04, 0.15)
    return [
        solid.moved(np.eye(3), (place * pitch, 0, 0)) for place in (0, -1, 1)[: rng.integers(2, 4)] for solid in one
    ]


def sofa(rng: Rng, height: float | None = None, depth: float | None = None) -> Piece:
    height, depth = height or rng.uniform(0.36, 0.5), depth or rng.uniform(0.5, 0.65)
    width, cover = rng.uniform(0.6, 2.0), materials.upholstery(rng)
    middle = rng.uniform(-1, 1) * (width - 0.6) / 2
    piece = [standing((middle, 0, 0), (width, depth, height), cover, "cushion")]
    if rng.random() < 0.8:
        piece.append(
            standing((middle, depth / 2 + 0.1, 0), (width, 0.2, height + rng.uniform(0.3, 0.5)), cover, "cushion")
        )
        size = (rng.uniform(0.1, 0.22), depth + 0.2, height + rng.uniform(0.1, 0.22))
        piece += [standing((middle + x * (width + size[0]) / 2, 0.1, 0), size, cover, "cushion") for x in (-1, 1)]
    return piece


def trinket(rng: Rng) -> Piece:
    """Paper, a book, a cup or a small box."""
    draw = rng.random()
    if draw < 0.45:
        return [standing((0, 0, 0), rng.uniform((0.15, 0.2, 0.003), (0.35, 0.42, 0.03)), materials.printed(rng))]
    if draw < 0.7:
        side = rng.uniform(0.06, 0.14)
        return [standing((0, 0, 0), (side, side, rng.uniform(0.03, 0.25)), materials.plain(rng), "cylinder")]
    return [standing((0, 0, 0), rng.uniform((0.06, 0.1, 0.01), (0.25, 0.4, 0.12)), materials.plain(rng))]


def _scatter(rng: Rng, width: float, depth: float, height: float) -> Piece:
    spots = rng.uniform(-0.35, 0.35, (rng.integers(5), 2)) * (width, depth)
    return [s.moved(about(UP, rng.uniform(0, 7)), (*spot, height)) for spot in spots for s in trinket(rng)]


def table(rng: Rng, height: float | None = None, depth: float | None = None) -> Piece:
    """The top comes first."""
    round_top = height is None and rng.random() < 0.2
    height = height or float(rng.choice([rng.uniform(0.35, 0.55), rng.uniform(0.68, 0.8), rng.uniform(0.68, 0.95)]))
    depth, thickness = depth or rng.uniform(0.5, 0.95), rng.uniform(0.02, 0.035)
    width = depth if round_top else rng.uniform(0.8, 1.8)
    top = standing(
        (0, 0, height - thickness), (width, depth, thickness), materials.hard(rng), "cylinder" if round_top else "box"
    )
    spread = 0.7 if round_top else 1.0
    piece = [top, *_legs(rng, width * spread, depth * spread, height - thickness, materials.hard(rng))]
    piece += _scatter(rng, width * spread, depth * spread, height)
    if not round_top and rng.random() < 0.25:
        screen = (rng.uniform(0.3, 0.6), 0.03, rng.uniform(0.22, 0.42))
        piece.append(
            standing((rng.uniform(-0.1, 0.1), depth * 0.3, height), screen, materials.patterned(rng, 0.6, "picture"))
        )
    return piece


def cabinet(rng: Rng) -> Piece:
    size = rng.uniform((0.4, 0.35, 0.4), (1.8, 0.65, float(rng.choice([1.0, 2.1]))))
    return [standing((0, 0, 0), size, materials.hard(rng)), *_scatter(rng, *size)]


def shelves(rng: Rng) -> Piece:
    width, depth, boards, frame = (
        rng.uniform(0.6, 1.4),
        rng.uniform(0.25, 0.4),
        rng.integers(3, 7),
        materials.hard(rng),
    )
    books = materials.patterned(rng, 0.8, "picture", "stripes")
    piece = [standing((x * width / 2, 0, 0), (0.03, depth, boards * 0.35), frame) for x in (-1, 1)]
    piece += [standing((0, 0, level * 0.35), (width, depth, 0.03), frame) for level in range(boards + 1)]
    return piece + [
        standing((0, 0, level * 0.35), (width * rng.uniform(0.2, 1), depth * 0.7, 0.26), books)
        for level in range(boards)
    ]


def bed(rng: Rng, height: float | None = None) -> Piece:
    height, width = height or rng.uniform(0.35, 0.6), rng.uniform(0.95, 1.8)
    return [
        standing((0, 0, 0.1), (width, 2.15, height - 0.1), materials.upholstery(rng), "cushion"),
        standing((0, 0, 0), (width - 0.05, 2.1, 0.2), materials.hard(rng)),
        standing((0, 1.11, 0), (width, 0.06, height + rng.uniform(0.1, 0.5)), materials.hard(rng)),
    ]


def plant_or_lamp(rng: Rng) -> Piece:
    height, crown, stem = rng.uniform(0.4, 1.5), rng.uniform(0.25, 0.6), materials.hard(rng)
    return [
        standing((0, 0, 0), (0.3, 0.3, rng.uniform(0.03, 0.3)), stem, "cylinder"),
        standing((0, 0, 0), (0.03, 0.03, height), stem, "cylinder"),
        standing((0, 0, height), (crown, crown, crown), materials.ground(rng), "ball"),
    ]


def clutter(rng: Rng) -> Piece:
    """A box, bag, bin or ball."""
    shapes: list[Shape] = ["box", "box", "cushion", "cylinder", "ball"]
    material = materials.upholstery(rng) if rng.random() < 0.5 else materials.hard(rng)
    return [standing((0, 0, 0), rng.uniform(0.12, 0.55, 3), material, shapes[rng.integers(len(shapes))])]


PIECES: tuple[Callable[[Rng], Piece], ...] = (
    *(chair, chair, chair, chair, row_of_chairs, table, table, table, table, sofa, sofa),
    *(cabinet, cabinet, shelves, bed, plant_or_lamp, clutter, clutter, clutter, trinket),
)
