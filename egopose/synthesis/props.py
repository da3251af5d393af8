"""Things held in the hands. They hide the body, and belong to neither the body nor the scene."""

from dataclasses import dataclass

import numpy as np

from egopose.bodies.rig import BONES, pair
from egopose.synthesis import materials
from egopose.synthesis.body import Posed
from egopose.synthesis.posture import frame_from, tilt
from egopose.synthesis.solids import Shape, Solid

HOLDING_SHARE = 0.35


@dataclass(frozen=True)
class Prop:
    solid: Solid
    hand: int | None
    """0 for the left, 1 for the right, None for both."""

    def held(self, posed: Posed, frame: int) -> Solid | None:
        """Where it is in this frame. A thing for two hands is put away while they are not both in front."""
        palms = posed.bones[frame, pair("finger3-1")]
        if self.hand is not None:
            return self.solid.moved(posed.rotations[frame, pair("wrist")[self.hand]], palms[self.hand])
        chest = posed.rotations[frame, BONES["chest"]]
        ahead = (posed.bones[frame, BONES["chest"]] - palms) @ chest[:, 1]
        if ahead.min() < 0.25 or np.linalg.norm(palms[0] - palms[1]) > 0.65:
            return None
        return self.solid.moved(frame_from(palms[0] - palms[1] + 0.2 * chest[:, 0], chest[:, 1]), palms.mean(0))


def choose_prop(rng: np.random.Generator) -> Prop | None:
    if rng.random() > HOLDING_SHARE:
        return None
    if rng.random() < 0.6:  # a newspaper, tablet or parcel
        flat = rng.random() < 0.75
        half = rng.uniform((0.09, 0.08, 0.003), (0.27, 0.22, 0.008 if flat else 0.1))
        material = materials.printed(rng) if rng.random() < 0.6 else materials.hard(rng)
        turn = tilt(rng.uniform((-50, -12, -25), (5, 12, 25)))
        return Prop(
            Solid("box", np.array([0, -half[1] * rng.uniform(0, 0.7), -0.01 - half[2]]), half, material, turn), None
        )
    shapes: list[Shape] = ["box", "cylinder"]  # a phone, cup, bottle or stick
    half = rng.uniform((0.015, 0.008, 0.04), (0.045, 0.045, float(rng.choice([0.1, 0.1, 0.3]))))
    shape, material = shapes[rng.integers(2)], materials.plain(rng)
    if rng.random() < 0.3:  # or a book or a sheet
        shape, half, material = "box", rng.uniform((0.06, 0.002, 0.09), (0.14, 0.012, 0.18)), materials.printed(rng)
    turn = tilt(rng.uniform(-180, 180, 3))
    return Prop(Solid(shape, np.array([0, 0, -0.03]), half, material, turn), int(rng.integers(2)))
