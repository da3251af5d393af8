"""Clothes, shoes, hair and a watch. Garments are regions of the body at rest, thickened and painted."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float32, Int

from egopose.bodies.rig import BONES
from egopose.geometry.casting import Vectors
from egopose.synthesis import materials
from egopose.synthesis.body import Body
from egopose.synthesis.materials import Palette
from egopose.synthesis.posture import unit
from egopose.synthesis.textures import choose_texture, look_up, tinted

SKIN, TOP, TROUSERS, SHOES, WATCH, HAIR, BEARD, LIPS, SHIRT, SOCKS = range(10)
CLOTH = (TOP, TROUSERS, SHIRT)

Landmarks = Float32[np.ndarray, "points 4"]
"""Position at rest, then distance along the arm: 0 off the arms, 1 at the wrist."""


class Outfit:
    def __init__(self, rng: np.random.Generator, naked: Body) -> None:
        at = {name: naked.bones[index] for name, index in BONES.items()}
        hip, self.neck, self.eyes = at["left_hip"][2], at["neck"], at["left_eye"] * (0, 1, 1)
        self.sleeve = rng.choice(
            [0.05, rng.uniform(0.22, 0.56), rng.uniform(0.6, 0.85), rng.uniform(0.94, 1.06)], p=[0.06, 0.47, 0.12, 0.35]
        )
        self.hem = hip + (rng.uniform(-0.08, 0.1) if rng.random() < 0.88 else rng.uniform(-0.35, -0.1))
        self.cuff = rng.uniform(0.45, 0.75) * hip if rng.random() < 0.3 else rng.uniform(0.05, 0.12)
        self.shoe_top = rng.uniform(0.07, 0.16) if rng.random() < 0.92 else -1.0
        self.collar, self.collar_dip = rng.uniform(-0.01, 0.03), rng.uniform(0.3, 1.1)
        self.sock_top = self.shoe_top + rng.choice([0, rng.uniform(0.02, 0.2)])
        # Half the width of what shows down the front: a zip, or the shirt under an open jacket.
        self.opening = rng.choice([0, 0.006, rng.uniform(0.03, 0.1)], p=[0.72, 0.13, 0.15])
        self.watch_side = rng.choice([0, 0, 0, 1, 1, -1])
        self.watch_at, self.watch_width = rng.uniform(0.9, 0.98), rng.uniform(0.012, 0.042)
        self.hair_length = rng.choice([0.03, 0.06, 0.16])
        self.folds, self.fold_depth = choose_texture(rng, "folds"), rng.uniform(0.1, 0.7)
        self.bumps, self.bumpiness = (
            choose_texture(rng, "bumps"),
            rng.uniform((0.1, 0.3), (0.7, 1.8)).astype(np.float32),
        )
        self.speckles = choose_texture(rng, "mottled", "grain", *["picture"] * (rng.random() < 0.1))  # or tattoos
        self.arm_hair = np.multiply(rng.choice([0, rng.uniform(0.2, 1)]), (0.9, 1, 1), dtype=np.float32)
        self.hand_tint = (rng.uniform(-0.3, 0.25) - rng.uniform(0, 0.22) * np.array([0, 1, 1])).astype(np.float32)

        top, trousers, shoes = (materials.cloth(rng) for _ in range(3))
        if rng.random() < 0.2:  # all in one colour, so that only the outline shows the legs
            trousers, shoes = (materials.plain(rng, top.colour * rng.uniform(0.7, 1.4), 0.3) for _ in range(2))
        skin, hair, beard = (materials.skin(rng), materials.hair(rng), rng.choice([0, 0, rng.uniform(0.2, 0.95)]))
        self.palette = Palette(
            [
                skin,
                top,
                trousers,
                replace(shoes, repeat=0.15, gloss=rng.uniform(0, 0.2)),
                replace(materials.patterned(rng, 0.15, "stripes", "blotches", "emblem"), gloss=rng.uniform(0, 0.4)),
                replace(skin, colour=hair, accent=hair / 2),
                replace(skin, colour=skin.colour + beard * (hair - skin.colour), accent=skin.accent * (1 - beard)),
                replace(
                    skin, colour=skin.colour * rng.uniform((0.7, 0.4, 0.5), (0.9, 0.7, 0.75)), accent=skin.accent / 2
                ),
                materials.cloth(rng),
                materials.plain(rng),
            ]
        )
        from_shoulder = np.linalg.norm(
            np.c_[np.abs(naked.vertices[:, 0]), naked.vertices[:, 1:]] - at["left_shoulder"], axis=1
        )
        along_arm = naked.surface.arm_share * from_shoulder / naked.length("left_shoulder", "left_wrist")
        self.landmarks: Landmarks = np.c_[naked.vertices, along_arm].astype(np.float32)
        self.body = replace(naked, vertices=self._dress(rng, naked))

    def regions(self, landmarks: Landmarks) -> Int[np.ndarray, "points"]:
        x, y, z, arm = landmarks.T
        ahead, below_eyes = self.neck[1] - y, self.eyes[2] - z
        on_arm = arm > 0.04
        bare_neck = (z > self.neck[2] + self.collar - self.collar_dip * ahead.clip(0)) & (np.abs(x) < 0.085)
        head = ~on_arm & (bare_neck | (below_eyes < 0.1))
        face = head & (y < self.eyes[1] + 0.07)
        rules = [
            (on_arm & (arm < self.sleeve), TOP),
            (on_arm & (np.abs(arm - self.watch_at) < self.watch_width) & (x * self.watch_side > 0), WATCH),
            (on_arm, SKIN),
            (face & (np.hypot(x / 0.026, (below_eyes - 0.07) / 0.009) < 1), LIPS),
            (face & (below_eyes > 0.05) & (below_eyes < 0.13), BEARD),
            (head & ((below_eyes < -0.055) | (~face & (below_eyes < self.hair_length))), HAIR),
            (head, SKIN),
            ((z > self.hem) & (np.abs(x) < self.opening) & (ahead > 0), SHIRT),
            (z > self.hem, TOP),
            (z > self.cuff, TROUSERS),
            (z < self.shoe_top, SHOES),
            (z < self.sock_top, SOCKS),
        ]
        return np.select([where for where, _ in rules], [region for _, region in rules], SKIN)

    def surface(self, landmarks: Landmarks, normals: Vectors) -> list[np.ndarray]:
        """Albedo, gloss, and the normals with wrinkles."""
        regions = self.regions(landmarks)
        x, y, z, arm = landmarks.T
        # Slanted, so that patterns do not smear over the shoulders, which the camera sees from above.
        v = z + np.float32(0.7) * y
        cloth, skin = np.isin(regions, CLOTH), regions == SKIN
        creases = look_up(self.folds, v * 2 + x, x * 2) * (np.float32(self.fold_depth) * cloth)[:, None]
        forearm, hand = (1 - np.abs(arm - 0.75) / 0.35).clip(0) * skin, ((arm - 0.9) / 0.2).clip(0, 1) * skin
        hair = look_up(self.speckles, x * 3, v * 3) * tinted(forearm, self.arm_hair)
        albedo = self.palette.albedo(regions, x, v) * (1 - creases - hair + tinted(hand, self.hand_tint)).clip(0)
        wrinkles = (look_up(self.bumps, v * 1.5 + x, x * 1.5) - 0.5) * self.bumpiness.take(cloth)[:, None]
        return [albedo, self.palette.gloss.take(regions), unit(normals + wrinkles)]

    def _dress(self, rng: np.random.Generator, naked: Body) -> Float32[np.ndarray, "vertices 3"]:
        regions, vertices = self.regions(self.landmarks), naked.vertices.copy()
        regions[regions == SHIRT] = TOP
        thickness = np.zeros(len(self.palette.gloss))
        thickness[[TOP, TROUSERS, SHOES, HAIR, WATCH]] = rng.uniform(0.003, (0.022, 0.025, 0.018, 0.02, 0.008))
        waves = np.sin(vertices @ rng.normal(0, 35, (3, 5)) + rng.uniform(0, 7, 5)).mean(1)
        swell = thickness[regions] * (1 + 1.2 * waves * np.isin(regions, CLOTH))

        # Arms differ in muscle, and a sleeve or a trouser leg widens towards its opening unless it has a cuff.
        arm, above_cuff = self.landmarks[:, 3], vertices[:, 2] - self.cuff
        swell += np.interp(arm, (0, 0.25, 0.5, 0.65, 0.98), (0, *rng.uniform(-0.002, (0.009, 0.005, 0.009)), 0))
        flare = rng.uniform(0, 0.02) if self.sleeve < 0.6 else -thickness[TOP] * rng.uniform(0, 0.8)
        swell += (regions == TOP) * flare * (arm / self.sleeve).clip(0, 1) ** 1.5
        swell += (regions == TROUSERS) * rng.uniform(0, 0.022) * (1 - above_cuff / 0.35).clip(0, 1)

        # A loose top hangs from the chest instead of following the waist.
        trunk = (regions == TOP) & (self.landmarks[:, 3] < 0.02) & (vertices[:, 2] < self.neck[2] - 0.17)
        outline = vertices[trunk, :2]
        middle, half = (outline.max(0) + outline.min(0)) / 2, np.ptp(outline, axis=0) / 2
        fullness = np.linalg.norm((outline - middle) / half, axis=1, keepdims=True).clip(0.6, 1)
        hanging = np.clip((self.neck[2] - 0.17 - vertices[trunk, 2:]) / 0.1, 0, 1) * rng.uniform(0, 0.9)
        vertices[trunk, :2] += (outline - middle) * (1 / fullness - 1) * hanging
        return (vertices + naked.surface.normals(naked.vertices) * swell[:, None]).astype(np.float32)
