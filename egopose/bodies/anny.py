"""anny's adults, from the baked file: the open body model, which needs no download."""

from pathlib import Path

import numpy as np

from egopose.bodies.model import BodyModel, ModelArrays
from egopose.bodies.rig import BONE_PARENTS, BONES, below
from egopose.bodies.skeleton import BODY_JOINTS, LANDMARKS, SHAPE_VALUES

BODIES_FILE = Path(__file__).parents[1] / "assets" / "bodies.npz"
MODEL_FROM_BAKED = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
JOINT_BONES = [BONES[name] for name in BODY_JOINTS]


class AnnyModel(BodyModel):
    def __init__(self) -> None:
        with np.load(BODIES_FILE) as file:
            mean, people, basis = file["mean"], file["people"][:, :SHAPE_VALUES], file["basis"][:SHAPE_VALUES]
            faces, weights = file["faces"], file["skin_weights"].astype(np.float32)
        spread = people.std(0)
        blends = np.concatenate([mean[None], (spread[:, None] * basis).reshape(SHAPE_VALUES, -1, 3)])
        vertices, bones = np.split(blends @ MODEL_FROM_BAKED.T, [-len(BONES)], 1)
        weights /= weights.sum(1, keepdims=True)
        landmarks = [_landmark(name, vertices[0], bones[0], weights) for name in LANDMARKS]
        super().__init__(
            "anny", ModelArrays(vertices, bones[:, JOINT_BONES], faces, weights, BONE_PARENTS, JOINT_BONES, landmarks)
        )
        self.people = people / spread
        """The shapes of the generator's people."""


def _landmark(name: str, vertices: np.ndarray, bones: np.ndarray, weights: np.ndarray) -> int:
    """The vertex of the head or foot that lies farthest in a direction, or nearest to the eye."""
    side, _, point = name.rpartition("_") if name == "nose" else name.partition("_")
    if point == "eye":
        return int(np.linalg.norm(vertices - bones[BONES[name]] - (0, 0, 0.012), axis=1).argmin())
    outward = -1 if side == "right" else 1
    part, direction = {
        "nose": ("head", (0, 0, 1)),
        "ear": ("head", (outward, 0, 0)),
        "big_toe": (f"{side}_ankle", (-0.3 * outward, -0.5, 1)),
        "small_toe": (f"{side}_ankle", (outward, -0.5, 0.6)),
        "heel": (f"{side}_ankle", (0, -1.5, -1)),
    }[point]
    return int(np.where(weights[:, below(part)].sum(1) > 0.8, vertices @ direction, -np.inf).argmax())
