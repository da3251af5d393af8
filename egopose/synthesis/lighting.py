"""A key light that casts shadows, a fill light and a sky."""

import numpy as np
from jaxtyping import Float32

from egopose.geometry.casting import Vectors
from egopose.synthesis.posture import unit
from egopose.synthesis.textures import choose_texture, look_up


class Lighting:
    def __init__(self, rng: np.random.Generator) -> None:
        self.key = unit(rng.normal((0, 0, 1), (0.55, 0.55, 0))).astype(np.float32)
        self.fill = unit(rng.normal((0, 0, 0.3), 1)).astype(np.float32)
        self.softness = float(rng.choice([0.02, 0.15, 0.4, 0.6]))
        strengths = rng.uniform((0.25, 0.0, 0.15), (1.2, 0.5, 0.6))
        self.colours = (strengths[:, None] * rng.normal(1, 0.06, (3, 3))).astype(np.float32)
        self.sky = rng.uniform((0.3, 0.5, 0.7), 1.2).astype(np.float32)
        self.pools, self.pool_depth = choose_texture(rng, "folds", "mottled"), np.float32(rng.uniform(0, 0.6))
        self.falloff = np.float32(rng.exponential(0.06))

    def shadow_directions(self, rng: np.random.Generator, count: int) -> Vectors:
        """Towards random points of the key light; blurring what they find gives soft shadows."""
        return self.key + (rng.random((count, 3), np.float32) - 0.5) * np.float32(2.5 * self.softness)

    def unevenness(self, points: Vectors, distance: np.ndarray) -> Float32[np.ndarray, "points"]:
        """Pools of light and shade, and a fall towards the far corners."""
        pools = look_up(self.pools, points[:, 0] / 14, (points[:, 1] + points[:, 2]) / 14)[:, 0]
        return (1 - self.pool_depth * pools) / (1 + self.falloff * distance**2)

    def shade(self, albedo: Vectors, gloss: np.ndarray, normals: Vectors, rays: Vectors, lit: np.ndarray) -> Vectors:
        """Linear radiance. `lit` is the share of the key light that reaches each point."""
        facing = normals @ self.key
        ambient = (0.7 + 0.3 * normals[:, 2]) * (0.7 + 0.3 * lit)
        weights = np.stack([facing.clip(0) * lit, (normals @ self.fill).clip(0), ambient], -1)
        mirrored = (rays @ self.key - 2 * np.einsum("ij,ij->i", rays, normals) * facing).clip(0.1)
        return albedo * (weights @ self.colours) + (gloss * lit * mirrored**12)[:, None] * self.colours[0]
