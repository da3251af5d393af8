"""A key light that casts shadows, a fill light, and light from all above that leaves hollows dark."""

import numpy as np
from jaxtyping import Float32

from egopose.geometry.casting import Vectors
from egopose.synthesis.posture import unit
from egopose.synthesis.textures import choose_texture, look_up, tinted

SKY_TILE = 4
"""Each pixel of a tile this wide asks about another part of the sky, and they share their answers."""


class Lighting:
    def __init__(self, rng: np.random.Generator) -> None:
        self.key = unit(rng.normal((0, 0, 1), (0.55, 0.55, 0))).astype(np.float32)
        self.fill = unit(rng.normal((0, 0, 0.3), 1)).astype(np.float32)
        self.softness = float(rng.choice([0.02, 0.15, 0.4, 0.6]))
        strengths = rng.uniform((0.0, 0.0, 0.25), (1.1, 0.5, 1.0))
        self.colours = (strengths[:, None] * rng.normal(1, 0.06, (3, 3))).astype(np.float32)
        self.sky = rng.uniform((0.3, 0.5, 0.7), 1.2).astype(np.float32)
        self.pools, self.pool_depth = choose_texture(rng, "folds", "mottled"), np.float32(rng.uniform(0, 0.6))
        self.occlusion = np.float32(rng.uniform(0.4, 1))
        self.rim = np.float32(rng.uniform(-0.3, 0.8))  # how much darker a surface is when seen edge-on
        # A spiral that covers the sky evenly, dealt out so that neighbours look different ways.
        order = rng.permutation(SKY_TILE**2)
        lean, bearing = np.sqrt((order + 0.5) / len(order)), 2.4 * order + rng.uniform(0, 7)
        self.sky_directions = np.stack(
            [lean * np.cos(bearing), lean * np.sin(bearing), np.sqrt(1 - lean**2)], 1, dtype=np.float32
        )
        self.falloff = np.float32(rng.exponential(0.06))

    def shadow_directions(self, rng: np.random.Generator, count: int) -> Vectors:
        """Towards random points of the key light; blurring what they find gives soft shadows."""
        return self.key + (rng.random((count, 3), np.float32) - 0.5) * np.float32(2.5 * self.softness)

    def unevenness(self, points: Vectors, distance: np.ndarray) -> Float32[np.ndarray, "points"]:
        """Pools of light and shade, and a fall towards the far corners."""
        pools = look_up(self.pools, points[:, 0] / 14, (points[:, 1] + points[:, 2]) / 14)[:, 0]
        return (1 - self.pool_depth * pools) / (1 + self.falloff * distance**2)

    def shade(
        self, albedo: Vectors, gloss: np.ndarray, normals: Vectors, rays: Vectors, lit: np.ndarray, open_sky: np.ndarray
    ) -> Vectors:
        """Linear radiance. `lit` and `open_sky` are the shares of the key light and of the sky that each point sees."""
        facing = normals @ self.key
        exposed = 1 - self.occlusion * (1 - open_sky)
        ambient = (0.75 + 0.25 * normals[:, 2]) * exposed
        weights = np.stack([facing.clip(0) * lit, (normals @ self.fill).clip(0) * exposed, ambient], -1)
        slant = np.einsum("ij,ij->i", rays, normals)
        weights *= (1 - self.rim * (1 - np.abs(slant)) ** 2)[:, None]
        mirrored = (rays @ self.key - 2 * slant * facing).clip(0.1)
        return albedo * (weights @ self.colours) + tinted(gloss * lit * mirrored**12, self.colours[0])
