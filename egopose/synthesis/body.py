"""The baked anny bodies, and posing them."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from egopose.bodies.anny import BODIES_FILE, JOINT_BONES
from egopose.bodies.rig import BONE_PARENTS, BONES, below, pair
from egopose.bodies.skeleton import indices
from egopose.geometry.rigid import Rigid, moved
from egopose.geometry.skeleton import JOINT_NAMES
from egopose.synthesis.posture import BACKWARD, LEFTWARD, SIDE_SIGNS, UP, Limbs, Motion, about, between, unit


class Surface:
    """A body mesh's triangles, and how much of each vertex belongs to an arm."""

    def __init__(self, faces: Int[np.ndarray, "faces 3"], arm_share: Float[np.ndarray, "vertices"]) -> None:
        self.faces, self.arm_share = faces, arm_share
        corners = (faces.ravel(), np.repeat(np.arange(len(faces)), 3))
        self._faces_at_vertex = sparse.csr_array(
            (np.ones(faces.size, np.float32), corners), (len(arm_share), len(faces))
        )

    def normals(self, vertices: Float[np.ndarray, "vertices 3"]) -> Float[np.ndarray, "vertices 3"]:
        a, b, c = (vertices.take(corner, 0) for corner in self.faces.T)
        return unit(self._faces_at_vertex @ np.cross(b - a, c - a))


class Template(Surface):
    """What the generator's people share."""

    def __init__(self) -> None:
        with np.load(BODIES_FILE) as file:
            self.mean, self.people, faces = file["mean"], file["people"], file["faces"]
            self.basis = file["basis"].astype(np.float32)
            weights = file["skin_weights"].astype(np.float32)
        self.weights = weights / weights.sum(1, keepdims=True)
        self.sparse_weights = sparse.csr_array(self.weights)
        super().__init__(faces, self.share("left_shoulder") + self.share("right_shoulder"))

    def share(self, bone: str) -> Float[np.ndarray, "vertices"]:
        """How much of each vertex moves with a bone and those below it."""
        return self.weights[:, below(bone)].sum(1)


@cache
def template() -> Template:
    return Template()


@dataclass(frozen=True)
class Posed:
    """A body through a sequence, in the world."""

    vertices: Float[np.ndarray, "frames vertices 3"]
    bones: Float[np.ndarray, "frames bones 3"]
    rotations: Float[np.ndarray, "frames bones 3 3"]

    def shifted(self, offsets: np.ndarray) -> Posed:
        offsets = np.reshape(offsets, (-1, 1, 3))
        return Posed(self.vertices + offsets.astype(np.float32), self.bones + offsets, self.rotations)

    def moved(self, transform: Rigid) -> Posed:
        vertices = moved(transform.astype(np.float32), self.vertices)
        return Posed(vertices, moved(transform, self.bones), transform[:3, :3] @ self.rotations)

    def joints(self) -> Float[np.ndarray, "frames 15 3"]:
        return sceneego_joints(self.bones[:, JOINT_BONES])


def sceneego_joints(body_joints: Float[np.ndarray, "frames 22 3"]) -> Float[np.ndarray, "frames 15 3"]:
    joints = body_joints[:, indices(*JOINT_NAMES)]
    # SceneEgo's neck lies between a body model's and the middle of the shoulders.
    joints[:, 0] = (joints[:, 0] + body_joints[:, indices("left_shoulder", "right_shoulder")].mean(1)) / 2
    return joints


@dataclass(frozen=True)
class Body:
    """One person at rest, standing on z = 0."""

    vertices: Float[np.ndarray, "vertices 3"]
    bones: Float[np.ndarray, "bones 3"]
    surface: Surface = field(default_factory=template)

    @staticmethod
    def person(index: int) -> Body:
        shared = template()
        points = shared.mean + (shared.people[index] @ shared.basis).reshape(-1, 3)
        return Body(points[: -len(BONES)], points[-len(BONES) :].astype(np.float64))

    @property
    def height(self) -> float:
        return float(np.ptp(self.vertices[:, 2]))

    @property
    def leg_length(self) -> float:
        return self.length("left_hip", "left_knee") + self.length("left_knee", "left_ankle")

    def length(self, start: str, end: str) -> float:
        return float(np.linalg.norm(self.bones[BONES[end]] - self.bones[BONES[start]]))

    def pose(self, motion: Motion) -> Posed:
        """Linear blend skinning, with the lowest point of the body set on the ground."""
        rotations = self._bone_rotations(motion)
        bones = np.zeros(rotations.shape[:-1])
        for index, parent in enumerate(BONE_PARENTS[1:], 1):
            bones[:, index] = bones[:, parent] + rotations[:, parent] @ (self.bones[index] - self.bones[parent])
        bones += (motion.position * self.leg_length - bones[:, pair("hip")].mean(1))[:, None]

        shifts = bones[..., None] - rotations @ self.bones[..., None]
        transforms = np.concatenate([rotations, shifts], -1).astype(np.float32).reshape(len(bones), -1, 12)
        homogeneous = np.pad(self.vertices, ((0, 0), (0, 1)), constant_values=1)
        blends = ((template().sparse_weights @ frame).reshape(-1, 3, 4) for frame in transforms)
        vertices = np.stack([np.einsum("vij,vj->vi", blend, homogeneous) for blend in blends])

        lowest = vertices[..., 2].min(1)
        lift = -lowest.min() if motion.clearance is None else motion.clearance * self.leg_length - lowest
        return Posed(vertices, bones, rotations).shifted(np.outer(lift, [0, 0, 1]))

    def _bone_rotations(self, motion: Motion) -> Float[np.ndarray, "frames bones 3 3"]:
        rotations = np.zeros((len(motion.position), len(BONES), 3, 3))
        for name, share in (("pelvis", 0.0), ("waist", 0.35), ("ribs", 0.7), ("chest", 1.0)):
            rotations[:, BONES[name]] = between(motion.pelvis, motion.chest, share)
        rotations[:, BONES["neck"]] = between(motion.chest, motion.head, 0.5)
        rotations[:, below("head")] = motion.head[:, None]

        hip, knee, ankle = (self.bones[pair(name)] for name in ("hip", "knee", "ankle"))
        rest = Limbs(unit(knee - hip), unit(ankle - knee), np.tile(LEFTWARD, (2, 1)))
        for name, now, before in zip(("hip", "knee"), motion.legs.frames(), rest.frames(), strict=True):
            rotations[:, pair(name)] = now @ before.mT
        rotations[:, pair("ankle")] = rotations[:, pair("toe")] = motion.feet

        for name, in_chest in self._arm_rotations(motion).items():
            rotations[:, pair(name)] = motion.chest[:, None] @ in_chest
        return rotations

    def _arm_rotations(self, motion: Motion) -> dict[str, Float[np.ndarray, "frames 2 3 3"]]:
        shoulder, elbow, wrist = (self.bones[pair(name)] for name in ("shoulder", "elbow", "wrist"))
        rest = Limbs(unit(elbow - shoulder), unit(wrist - elbow), np.cross(elbow - shoulder, wrist - elbow))
        upper, lower = (now @ before.mT for now, before in zip(motion.arms.frames(), rest.frames(), strict=True))
        twist, flexion, curl = np.moveaxis(motion.hands[..., :3], -1, 0) * SIDE_SIGNS
        raised, forward = np.moveaxis(motion.shrugs, -1, 0) * SIDE_SIGNS
        knuckles = unit(self.bones[pair("finger2-1")] - self.bones[pair("finger5-1")])
        hand = lower @ about(rest.lower, twist) @ about(knuckles, flexion)
        rotations = {
            # The shoulder girdle follows a little of the arm's swing.
            "clavicle": about(np.cross(rest.upper, motion.arms.upper), 0.18)
            @ about(BACKWARD, -raised)
            @ about(UP, -forward),
            "shoulder": upper,
            "elbow": lower,
            "forearm": lower @ about(rest.lower, twist / 2),
            "wrist": hand,
        }
        pointing = {n: unit(self.bones[pair(f"finger{n}-3")] - self.bones[pair(f"finger{n}-1")]) for n in range(1, 6)}
        for finger, direction in pointing.items():
            closing = about(np.cross(direction, pointing[3]), motion.hands[..., 3] * (0.55 if finger == 1 else 1))
            for link in range(1, 4):
                bend = about(rest.lower, -curl * link / 5) if finger == 1 else about(knuckles, curl * link)
                rotations[f"finger{finger}-{link}"] = hand @ bend @ closing
        return rotations
