"""Captured motion as a `Motion`. It goes by joint positions, so rest pose and units do not matter."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.ndimage import minimum_filter1d

from egopose.errors import EgoposeError
from egopose.io.amass import read_amass
from egopose.io.bvh import BvhClip, read_bvh
from egopose.synthesis import gestures
from egopose.synthesis.activities import glance
from egopose.synthesis.posture import LEFTWARD, UP, Limbs, Motion, about, between, frame_from, unit

# In order of preference: a "shoulder" beside an "arm" is the collarbone, and a "foot" beside an "ankle" the toes.
_NAMES = {
    "shoulder": ("arm", "upperarm", "shldr", "shldrbend", "shoulder"),
    "elbow": ("forearm", "forearmbend", "lowerarm", "elbow"),
    "wrist": ("wrist", "hand"),
    "hip": ("upleg", "upperleg", "thigh", "thighbend", "hip"),
    "knee": ("lowerleg", "shin", "calf", "knee", "leg"),
    "ankle": ("ankle", "foot"),
}
_AIRBORNE_SECONDS = 0.8
_CALIBRATION_FRAMES = 400
_UPRIGHT = 0.9
# A chest's or pelvis's axes that lie further from the trunk's throughout a clip are not the rest pose's.
_LARGEST_MEAN_TURN = np.radians(55)


class Clip:
    """One BVH or AMASS file, turned so that z is up and measured in leg lengths."""

    def __init__(self, path: Path) -> None:
        is_amass = path.suffix.lower() == ".npz"
        self.name, self.bvh = path.stem, read_amass(path) if is_amass else read_bvh(path)
        self.pairs = {role: [_find(self.bvh, path, role, side) for side in ("left", "right")] for role in _NAMES}
        self.head = _find(self.bvh, path, "head", "")
        self.pelvis = _fork(self.bvh, *self.pairs["hip"])
        trunk = _fork(self.bvh, self.pelvis, self.head)
        # Unreal and MotionBuilder put a root on the ground, above the pelvis in the tree.
        self.body = [n for n in range(len(self.bvh.joints)) if trunk in _with_ancestors(self.bvh, n)]
        is_shift = [channel.endswith("position") for joint in self.bvh.joints for channel in joint.channels]
        rest = replace(self.bvh, values=self.bvh.values[:1] * is_shift).forward_kinematics()[0][0]
        stride = max(1, len(self.bvh.values) // _CALIBRATION_FRAMES)
        positions, rotations = self.bvh.forward_kinematics(np.s_[::stride])

        self.leg_length = np.linalg.norm(np.diff(self._chain(positions[0], "leg"), axis=0), axis=-1).sum(0).mean()
        if not self.leg_length > 0:
            raise EgoposeError(f"{path}: its legs have no length; export it again with joint offsets.")
        z_is_up = is_amass or self._z_is_up(positions)
        self.world_from_file = np.eye(3) if z_is_up else about(LEFTWARD, np.pi / 2)
        self.pelvis_facing, self.head_facing = self._facings(rest, positions, rotations)
        self.hinges = {limb: self._local_hinges(positions, rotations, limb) for limb in ("arm", "leg")}

    @property
    def seconds(self) -> float:
        return len(self.bvh.values) * self.bvh.seconds_per_frame

    def excerpt(self, rng: np.random.Generator, times: Float[np.ndarray, "frames"]) -> Motion:
        """A stretch from a random start. Past its end a clip plays backwards, which keeps it continuous."""
        start, period = rng.uniform(0, max(self.seconds - times[-1], 0.5)), self.bvh.seconds_per_frame
        # To hundredths, since files round their frame time.
        positions, rotations = self._between_frames(np.rint(start / period) + (times / period).round(2))
        positions = positions @ self.world_from_file.T / self.leg_length
        rotations = self.world_from_file @ rotations

        # Start at the origin facing −y, as procedural motion does.
        leftward = self._trunk_frame(positions[0], "hip")[:, 0]
        turn = about(UP, -np.arctan2(leftward[1], leftward[0]))
        positions = (positions - positions[0, self.pairs["hip"]].mean(0)) @ turn.T
        rotations = turn @ rotations

        pelvis, chest = self._spine(positions, rotations)
        legs = self._limbs(positions, rotations, "leg")
        arms = self._limbs(positions, rotations, "arm").turned(chest.mT)
        # Captured heads carry each subject's own offset, so most of the head's turn is drawn anew.
        head = between(chest, rotations[:, self.head] @ self.head_facing, 0.4) @ glance(rng, times)
        lowest = positions[:, self.body, 2].min(1)
        window = max(1, round(_AIRBORNE_SECONDS / times[1])) if len(times) > 1 else 1
        clearance = lowest - minimum_filter1d(lowest, window, mode="nearest")
        seated = (np.abs(legs.upper[..., 2]).max(1) < 0.6) & (legs.lower[..., 2].max(1) < -0.7)
        return Motion(
            name=self.name,
            position=positions[:, self.pairs["hip"]].mean(1),
            pelvis=pelvis,
            chest=chest,
            head=head,
            arms=gestures.move_arms(rng, times, gestures.ANY) if rng.random() < 0.2 else arms,
            hands=gestures.move_hands(rng, times),
            shrugs=gestures.shrug(rng, times),
            legs=legs,
            feet=self._feet(positions, legs),
            clearance=(clearance - 0.06).clip(0),
            support="seat" if seated.mean() > 0.3 else "floor",
        )

    def _between_frames(self, steps: Float[np.ndarray, "frames"]) -> tuple[np.ndarray, np.ndarray]:
        """Positions and rotations. Taking the nearest frame would make the body jerk."""
        last = len(self.bvh.values) - 1
        frames = last - np.abs(steps % (2 * last) - last) if last else 0 * steps
        before, after = (self.bvh.forward_kinematics(side(frames).astype(int)) for side in (np.floor, np.ceil))
        positions, rotations = (a + ((b - a).T * (frames % 1)).T for a, b in zip(before, after, strict=True))
        return positions, rotations

    def _z_is_up(self, positions: np.ndarray) -> bool:
        """Or else y. It is the one along which the head rises above the ankles; if that is unclear, at the start."""
        rises = unit(positions[:, self.head] - positions[:, self.pairs["ankle"]].mean(1))
        along_y, along_z = rises[:, 1:].max(0) > _UPRIGHT
        if along_y == along_z:
            rises = rises[:1]
        return bool(rises[:, 2].max() > rises[:, 1].max())

    def _facings(self, rest: np.ndarray, positions: np.ndarray, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Left, back and up in the axes of the pelvis and the head. If axes follow bones, the rest pose is no guide."""
        girdle = _fork(self.bvh, *self.pairs["shoulder"])
        pelvis, chest, head = (
            frame_from(*(rotations[:, joint].mT @ self._trunk_frame(positions, across)).mean(0).T[:2])
            for joint, across in ((self.pelvis, "hip"), (girdle, "shoulder"), (self.head, "shoulder"))
        )
        at_rest = self._trunk_frame(rest, "hip")
        cosines = (np.trace(at_rest.T @ np.stack([pelvis, chest]), axis1=1, axis2=2) - 1) / 2
        return (at_rest, at_rest) if cosines.min() > np.cos(_LARGEST_MEAN_TURN) else (pelvis, head)

    def _chain(self, positions: np.ndarray, limb: str) -> np.ndarray:
        roles = ("shoulder", "elbow", "wrist") if limb == "arm" else ("hip", "knee", "ankle")
        return np.stack([positions[..., self.pairs[role], :] for role in roles])

    def _upper_bones(self, limb: str) -> list[int]:
        return [self.bvh.joints[joint].parent for joint in self.pairs["elbow" if limb == "arm" else "knee"]]

    def _trunk_frame(self, positions: np.ndarray, across: str) -> np.ndarray:
        """Leftward from a pair of joints, and up from the hips to the shoulders."""
        left, right = np.moveaxis(positions[..., self.pairs[across], :], -2, 0)
        up = (positions[..., self.pairs["shoulder"], :] - positions[..., self.pairs["hip"], :]).mean(-2)
        return frame_from(left - right, np.cross(up, left - right))

    def _spine(self, positions: np.ndarray, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pelvis's orientation, and a chest bent from it so that the trunk leans as the captured one does."""
        hips, shoulders = self._trunk_frame(positions, "hip"), self._trunk_frame(positions, "shoulder")
        pelvis = between(hips, rotations[:, self.pelvis] @ self.pelvis_facing, 0.6)
        return pelvis, between(hips, pelvis, -0.4) @ hips.mT @ shoulders

    def _local_hinges(self, positions: np.ndarray, rotations: np.ndarray, limb: str) -> np.ndarray:
        """The axis a limb bends about, in its upper bone's frame; a straight limb does not show it."""
        upper, lower = unit(np.diff(self._chain(positions, limb), axis=0))
        across = self._trunk_frame(positions, "hip")[:, None, :, 0] * (1 if limb == "leg" else -1)
        bends = np.cross(upper, lower) + 1e-3 * (across + UP * 1e-2)
        return unit(np.einsum("fsji,fsj->si", rotations[:, self._upper_bones(limb)], bends))

    def _limbs(self, positions: np.ndarray, rotations: np.ndarray, limb: str) -> Limbs:
        upper, lower = unit(np.diff(self._chain(positions, limb), axis=0))
        usual = np.einsum("fsij,sj->fsi", rotations[:, self._upper_bones(limb)], self.hinges[limb])
        return Limbs(upper, lower, unit(np.cross(upper, lower) + 0.3 * usual))

    def _feet(self, positions: np.ndarray, legs: Limbs) -> np.ndarray:
        """Square to the shin when lifted, and flat on the floor when low and upright."""
        square = frame_from(legs.hinge, np.cross(-legs.lower, legs.hinge))
        flat = frame_from(legs.hinge * (1, 1, 0), np.cross(UP, legs.hinge))
        heights = positions[:, self.pairs["ankle"], 2] - positions[:, self.body, 2].min(1, keepdims=True)
        planted = (np.clip(2 - heights / 0.12, 0, 1) * np.clip(-2 * legs.lower[..., 2] - 0.4, 0, 1))[..., None]
        x, y = (square[..., axis] * (1 - planted) + flat[..., axis] * planted for axis in range(2))
        return frame_from(x, y)


def _with_ancestors(bvh: BvhClip, joint: int) -> Iterator[int]:
    while joint >= 0:
        yield joint
        joint = bvh.joints[joint].parent


def _fork(bvh: BvhClip, first: int, second: int) -> int:
    """The last joint that leads to both."""
    return max(set(_with_ancestors(bvh, first)) & set(_with_ancestors(bvh, second)))


def _plain_names(bvh: BvhClip) -> list[str]:
    """Without what the head's name has before it, as in MotionBuilder's Character1_Head."""
    names = [re.sub(r"[^a-z0-9]", "", joint.name.lower().rpartition(":")[2]) for joint in bvh.joints]
    prefix = min((name.removesuffix("head") for name in names if name.endswith("head")), key=len, default="")
    return [name.removeprefix(prefix) for name in names]


def _find(bvh: BvhClip, path: Path, role: str, side: str) -> int:
    names = _plain_names(bvh)
    parts = _NAMES.get(role, (role,))
    for part in parts:
        for name in (side + part, side[:1] + part, part + side, part + side[:1]):
            if name in names:
                return names.index(name)
    wanted = " or ".join(f"{side}{part}" for part in parts)
    raise EgoposeError(f"{path} has no {f'{side} {role}'.strip()} joint; name it {wanted}.")
