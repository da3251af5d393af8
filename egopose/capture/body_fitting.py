"""Fitting a body model to a sequence: one shape, and a pose for each frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import roma
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from egopose.bodies.model import BodyModel, BodyParameters
from egopose.bodies.skeleton import BODY_JOINTS, BODY_PARENTS, POINTS, SHAPE_VALUES, indices
from egopose.errors import EgoposeError

_TRUNK = [f"{side}_{joint}" for joint in ("hip", "shoulder") for side in ("left", "right")]
_LIMBS = [
    [f"{side}_{joint}" for joint in chain]
    for side in ("left", "right")
    for chain in (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))
]
# How far a joint strays from its first guess, in radians, where nothing else decides it.
_LOOSE, _STIFF, _HINGE_PLAY = 0.6, 0.15, 0.08
_STIFF_JOINTS = ("waist", "ribs", "chest", "clavicle", "toe", "wrist")
# About how far a radian at a joint moves the body's points, in metres, summed in squares.
_LEVERAGE = {"pelvis": 3.0, "waist": 2.0, "ribs": 1.6, "chest": 1.2, "hip": 1.5, "clavicle": 0.7, "knee": 0.8}
ACCELERATION = 6.0
"""The usual acceleration of a joint, in m/s²."""
MAX_GAP = 0.35


@dataclass(frozen=True)
class Posed:
    points: Float[Tensor, "frames points 3"]
    """`POINTS`."""
    vertices: Float[Tensor, "frames chosen 3"]


Term = Callable[[Posed], Tensor]
"""A sum of squared errors, each over its usual size."""


def robust(squares: Tensor) -> Tensor:
    """Like its argument below 1, and logarithmic past it, so that outliers pull little."""
    return 2 * torch.log1p(squares / 2)


class BodyFit:
    def __init__(
        self, model: BodyModel, names: Sequence[str], joints: Float[np.ndarray, "frames names 3"], times: np.ndarray
    ) -> None:
        """Starts from these joints, which must include the limbs'. NaN is unknown, and `times` are seconds."""
        self.model, self.times = model, torch.tensor(times - times[0]).float()
        filled = dict(zip(names, torch.from_numpy(_filled(names, joints, times)).float().unbind(1), strict=True))
        self.rest = model.rest(torch.zeros(1, SHAPE_VALUES), np.s_[:0]).joints[0]
        self.hinges = torch.stack([self._hinge(limb) for limb in _LIMBS])
        self.first = self._first_rotations(filled)
        hips = model(self.first, torch.zeros(1, SHAPE_VALUES), np.s_[:0]).joints[:, indices(*_TRUNK[:2])].mean(1)
        self.turns, self.shape = torch.zeros(len(times), len(BODY_JOINTS), 3), torch.zeros(1, SHAPE_VALUES)
        self.translation = (filled["left_hip"] + filled["right_hip"]) / 2 - hips
        self.give = torch.tensor([_STIFF if name.endswith(_STIFF_JOINTS) else _LOOSE for name in BODY_JOINTS])[:, None]

    def improve(self, terms: Sequence[Term], steps: int, vertices: Tensor | None = None) -> None:
        """`vertices` are those that the terms need posed."""
        # Each in units that matter about equally, which L-BFGS needs.
        values = self.turns, self.translation, self.shape
        leverage = torch.tensor([_LEVERAGE.get(name.rpartition("_")[2], 0.5) for name in BODY_JOINTS])[:, None]
        scales: list[Tensor | float] = [0.01 / leverage, 0.002, 0.3 / len(self.times) ** 0.5]
        steps_taken = [torch.zeros_like(value, requires_grad=True) for value in values]
        optimiser = torch.optim.LBFGS(steps_taken, max_iter=steps, history_size=20, line_search_fn="strong_wolfe")

        def energy() -> Tensor:
            optimiser.zero_grad()
            self.turns, self.translation, self.shape = (
                v + scale * step for v, scale, step in zip(values, scales, steps_taken, strict=True)
            )
            rotations = self._rotations()
            posed = self._pose(rotations, vertices)
            total = self._priors(rotations, posed) + sum(term(posed) for term in terms)
            total.backward()
            return total

        with torch.enable_grad():
            optimiser.step(energy)
        self.turns, self.translation, self.shape = (
            v + scale * step.detach() for v, scale, step in zip(values, scales, steps_taken, strict=True)
        )

    def posed(self) -> Posed:
        return self._pose(self._rotations(), None)

    def parameters(self) -> BodyParameters:
        shape = self.shape.expand(len(self.times), -1)
        return BodyParameters(roma.rotmat_to_rotvec(self._rotations()), self.translation, shape)

    def _rotations(self) -> Tensor:
        return self.first @ roma.rotvec_to_rotmat(self.turns)

    def _pose(self, rotations: Tensor, vertices: Tensor | None) -> Posed:
        chosen = self.model.landmarks if vertices is None else torch.cat([self.model.landmarks, vertices])
        bodies = self.model(rotations, self.shape, chosen)
        points = torch.cat([bodies.joints, bodies.vertices], 1) + self.translation[:, None]
        return Posed(points[:, : len(POINTS)], points[:, len(POINTS) :])

    def _priors(self, rotations: Tensor, posed: Posed) -> Tensor:
        bent = rotations[:, indices(*(limb[1] for limb in _LIMBS))]
        off_hinge = (bent * self.hinges[:, None]).sum(-1) - self.hinges
        gaps = self.times.diff()[:, None, None]
        accelerations = (posed.points.diff(dim=0) / gaps).diff(dim=0) * 2 / (gaps[1:] + gaps[:-1])
        unbroken = torch.maximum(gaps[1:], gaps[:-1])[..., 0] < MAX_GAP
        return (
            (self.turns / self.give)[:, 1:].square().sum()
            + (off_hinge / _HINGE_PLAY).square().sum()
            + self.shape.square().sum() * len(self.times) ** 0.5
            + (robust((accelerations / ACCELERATION).square().sum(-1)) * unbroken).sum()
        )

    def _hinge(self, limb: list[str]) -> Tensor:
        """Knees bend back, and elbows forwards; an arm that is already bent at rest shows its own axis."""
        upper, lower = normalize(self.rest[indices(*limb)].diff(dim=0), dim=1)
        ahead = torch.tensor([0, 0, 0.3])
        return normalize(torch.linalg.cross(upper, -ahead if limb[1].endswith("knee") else lower + ahead), dim=0)

    def _first_rotations(self, joints: dict[str, Tensor]) -> Tensor:
        """The trunk as one piece, and each limb along its bones, bent about its hinge."""
        trunk, at_rest = torch.stack([joints[name] for name in _TRUNK], 1), self.rest[indices(*_TRUNK)]
        root = roma.special_procrustes((trunk - trunk.mean(1, keepdim=True)).mT @ (at_rest - at_rest.mean(0)))
        turned = dict.fromkeys(range(len(BODY_JOINTS)), root)
        for chain, hinge in zip(_LIMBS, self.hinges, strict=True):
            bones = normalize(torch.stack([joints[name] for name in chain], 1).diff(dim=1), dim=-1).unbind(1)
            before = normalize(self.rest[indices(*chain)].diff(dim=0), dim=-1)
            # A straight limb does not show its hinge, which then follows the shortest swing.
            swung = _swing(root @ before[0], bones[0], root @ hinge)
            axis = torch.linalg.cross(*bones) + 0.2 * swung
            upper, lower = (_frame(now, axis) @ _frame(rest, hinge).T for now, rest in zip(bones, before, strict=True))
            turned |= dict(zip(indices(*chain), (upper, lower, lower), strict=True))
        for toe in indices("left_toe", "right_toe"):
            turned[toe] = turned[BODY_PARENTS[toe]]
        return torch.stack([root, *(turned[parent].mT @ turned[n] for n, parent in enumerate(BODY_PARENTS) if n)], 1)


def _frame(along: Tensor, near: Tensor) -> Tensor:
    return roma.special_gramschmidt(torch.stack([along, near], -1), epsilon=1e-9)


def _swing(start: Tensor, end: Tensor, carried: Tensor) -> Tensor:
    """`carried`, which is square to `start`, after the shortest turn from `start` to `end`."""
    halfway = normalize(start + end, dim=-1)
    return carried - 2 * (carried * halfway).sum(-1, keepdim=True) * halfway


def _filled(names: Sequence[str], joints: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Gaps are bridged in time."""
    known, filled = np.isfinite(joints).all(-1), np.zeros_like(joints)
    for n, name in enumerate(names):
        if known[:, n].any():
            filled[:, n] = np.stack(
                [np.interp(times, times[known[:, n]], axis) for axis in joints[known[:, n], n].T], 1
            )
        elif any(name in limb for limb in _LIMBS):
            raise EgoposeError(
                f"The {name.replace('_', ' ')} is located in no frame, so no body can be fitted; add views of it."
            )
    return filled
