"""A fixed bank of procedural, repeating patterns. Each blends a material's two colours."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from jaxtyping import Float32

SIDE = 128
VARIANTS = 48

Rng = np.random.Generator
_ROWS, _COLUMNS = np.mgrid[:SIDE, :SIDE] / SIDE


def _noise(rng: Rng, roughness: float, stretch: float = 1.0) -> np.ndarray:
    """Periodic noise of unit variance whose spectrum falls as frequency^−roughness."""
    frequency = np.hypot(np.fft.fftfreq(SIDE)[:, None] * stretch, np.fft.rfftfreq(SIDE))
    frequency[0, 0] = np.inf
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(SIDE, SIDE))) / frequency**roughness)
    return field / field.std()


def _mottled(rng: Rng) -> np.ndarray:
    return 0.5 + 0.2 * _noise(rng, rng.uniform(0.6, 1.8))


def _scuffed(rng: Rng) -> np.ndarray:
    return 0.15 + 0.06 * _noise(rng, 1.3) + 0.8 * (_noise(rng, rng.uniform(0.6, 1.2)) > rng.uniform(2.3, 3.2))


def _grain(rng: Rng) -> np.ndarray:
    return 0.5 + 0.2 * _noise(rng, 1.2, rng.uniform(5, 15))


def _planks(rng: Rng) -> np.ndarray:
    plank, across = np.divmod(_COLUMNS * 8, 1)
    piece = (_ROWS + rng.random(8)[plank.astype(int)]) % 1 * 2
    shade = rng.uniform(0.1, 0.8, (8, 2))[plank.astype(int), piece.astype(int)]
    return np.where(across < 0.07, 1, shade + 0.08 * _noise(rng, 1.2, 10))


def _tiles(rng: Rng) -> np.ndarray:
    (row, down), (column, across) = np.divmod(_ROWS * 4, 1), np.divmod(_COLUMNS * 4, 1)
    shades = rng.uniform(0, 0.3, (4, 4)) + rng.choice([0, 0, 0.7]) * (np.indices((4, 4)).sum(0) % 2)
    grout = np.minimum(down, across) < rng.uniform(0.02, 0.08)
    return np.where(grout, 1, shades[row.astype(int), column.astype(int)] + 0.05 * _noise(rng, 1.3))


def _stripes(rng: Rng) -> np.ndarray:
    bands = [(axis * rng.choice([2, 4, 8]) % 1 < rng.uniform(0.15, 0.6)) * 1.0 for axis in (_ROWS, _COLUMNS)]
    return (bands[0] + bands[1]) / 2 if rng.random() < 0.45 else bands[rng.integers(2)]


def _blotches(rng: Rng) -> np.ndarray:
    return np.round(0.7 + 0.7 * _noise(rng, rng.uniform(1.5, 2.2))) / 2


def _folds(rng: Rng) -> np.ndarray:
    return 1 - np.sqrt(np.abs(_noise(rng, 2.2, rng.uniform(1.5, 5))) / 1.5)


def _bumps(rng: Rng) -> np.ndarray:
    """Three fields, to tilt a surface's normals by."""
    roughness, stretch = rng.uniform(1.3, 2), rng.uniform(1, 4)
    return 0.5 + 0.2 * np.dstack([_noise(rng, roughness, stretch) for _ in range(3)])


def _picture(rng: Rng) -> np.ndarray:
    """Overlapping coloured shapes of every size, which have the statistics of photographs."""
    canvas = np.full((SIDE, SIDE, 3), rng.random(3))
    for radius in np.sort(3 / rng.uniform(0.08, 1, 150))[::-1]:
        (x, y), r = map(int, rng.integers(SIDE, size=2)), int(radius)
        colour = (0.6 * rng.random() + 0.4 * rng.random(3)).tolist()
        if rng.random() < 0.5:
            cv2.circle(canvas, (x, y), r, colour, -1)
        else:
            cv2.rectangle(canvas, (x - r, y - r // 2), (x + r, y + r), colour, -1)
    return canvas


def _print(rng: Rng) -> np.ndarray:
    text = (_ROWS * 32 % 1 < 0.5) * (_COLUMNS * 4 % 1 < 0.87) * rng.uniform(0.1, 0.8, (SIDE, SIDE))
    for top, size in rng.integers((0, 5), (110, 14), (rng.integers(4), 2)):  # headlines
        text[top : top + size + 4] = 0
        text[top + 2 : top + size + 2] = np.kron(rng.random((4, SIDE // 2)) < 0.5, np.ones((4, 2)))[:size]
    page, photograph = np.repeat(text[..., None], 3, -1), _picture(rng)
    for top, left, height, width in rng.integers((0, 0, 12, 20), (100, 100, 50, 64), (4, 4)):
        page[top : top + height, left : left + width] = photograph[:height, :width][: SIDE - top, : SIDE - left] + 0.2
    return page


def _emblem(rng: Rng) -> np.ndarray:
    canvas = np.zeros((SIDE, SIDE))
    for _ in range(rng.integers(1, 4)):
        outline = rng.integers(20, SIDE - 20, 2) + rng.normal(0, rng.uniform(4, 14), (rng.integers(3, 7), 2))
        cv2.fillPoly(canvas, [outline.astype(np.int32)], (1.0,))
    return canvas


_PATTERNS: dict[str, Callable[[Rng], np.ndarray]] = {
    pattern.__name__[1:]: pattern
    for pattern in (
        _mottled,
        _scuffed,
        _grain,
        _planks,
        _tiles,
        _stripes,
        _blotches,
        _folds,
        _bumps,
        _picture,
        _print,
        _emblem,
    )
}


def choose_texture(rng: Rng, *patterns: str) -> int:
    return list(_PATTERNS).index(patterns[rng.integers(len(patterns))]) * VARIANTS + int(rng.integers(VARIANTS))


@cache
def _texels() -> Float32[np.ndarray, "texels 3"]:
    rng = np.random.default_rng(0)
    images = (pattern(rng).reshape(SIDE, SIDE, -1) for pattern in _PATTERNS.values() for _ in range(VARIANTS))
    # The slight blur stands in for filtering, which lookups do not do.
    soft = [cv2.GaussianBlur(np.ones(3) * image.clip(0, 1), (3, 3), 0.6).astype(np.float32) for image in images]
    return np.stack(soft).reshape(-1, 3)


def look_up(texture: np.ndarray | int, u: np.ndarray, v: np.ndarray) -> Float32[np.ndarray, "points 3"]:
    """Texels at coordinates that repeat every unit."""
    column, row = (np.floor(coordinate * SIDE).astype(np.int32) & (SIDE - 1) for coordinate in (u, v))
    return _texels().take((texture * SIDE + row) * SIDE + column, 0)


def tinted(strengths: np.ndarray, colour: np.ndarray) -> Float32[np.ndarray, "points 3"]:
    """Their outer product, seven times as fast as by broadcasting."""
    return np.stack([strengths * channel for channel in colour], -1)
