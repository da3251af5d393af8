"""The interface of all body models. At rest a body has y up and faces +z, as SMPL does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import roma
import torch
from jaxtyping import Float
from torch import Tensor, nn

from egopose.bodies.skeleton import BODY_JOINTS, BODY_PARENTS, sources_of


@dataclass(frozen=True)
class BodyParameters:
    """SMPL's convention: the body turns about its pelvis, and then moves by `translation`."""

    rotations: Float[Tensor, "bodies 22 3"]
    """Rotation vectors, each relative to the parent joint."""
    translation: Float[Tensor, "bodies 3"]
    shape: Float[Tensor, "bodies 10"]
    details: Mapping[str, Tensor] = field(default_factory=dict)
    """Hands and face, for the models that have them."""

    def __len__(self) -> int:
        return len(self.rotations)

    def __getitem__(self, rows: slice | Sequence[int]) -> BodyParameters:
        details = {name: values[rows] for name, values in self.details.items()}
        return BodyParameters(self.rotations[rows], self.translation[rows], self.shape[rows], details)

    @staticmethod
    def joined(parts: Sequence[BodyParameters]) -> BodyParameters:
        stacked = {
            key: torch.cat([getattr(part, key) for part in parts]) for key in ("rotations", "translation", "shape")
        }
        details = {name: torch.cat([part.details[name] for part in parts]) for name in parts[0].details}
        return BodyParameters(**stacked, details=details)


@dataclass(frozen=True)
class Bodies:
    joints: Float[Tensor, "bodies joints 3"]
    """`BODY_JOINTS`; SMPL's whole mesh adds its two hands."""
    vertices: Float[Tensor, "bodies vertices 3"]


@dataclass(frozen=True)
class ModelArrays:
    """The first of each blend is the mean, and the others go with the shape values."""

    vertices: Float[np.ndarray, "11 vertices 3"]
    joints: Float[np.ndarray, "11 22 3"]
    faces: np.ndarray
    weights: Float[np.ndarray, "vertices bones"]
    bone_parents: Sequence[int]
    joint_bones: Sequence[int]
    """The bone of each of `BODY_JOINTS`. Other bones move with the nearest of these above them."""
    landmarks: Sequence[int]
    correctives: Float[np.ndarray, "189 vertices 3"] | None = None


class BodyModel(nn.Module):
    """Linear blend skinning on 22 joints. It can pose a few vertices alone, which is what makes fitting fast."""

    vertex_blends: Tensor
    joint_blends: Tensor
    weights: Tensor
    landmarks: Tensor
    correctives: Tensor | None

    def __init__(self, name: str, arrays: ModelArrays) -> None:
        super().__init__()
        self.name, self.faces = name, arrays.faces.astype(np.int32)
        owners: list[int] = []
        for bone, parent in enumerate(arrays.bone_parents):
            owners.append(list(arrays.joint_bones).index(bone) if bone in arrays.joint_bones else owners[parent])
        buffers = {
            "vertex_blends": arrays.vertices,
            "joint_blends": arrays.joints,
            "weights": arrays.weights @ np.eye(len(BODY_JOINTS))[owners],
            "correctives": arrays.correctives,
        }
        for key, values in buffers.items():
            self.register_buffer(key, None if values is None else torch.tensor(values).float(), persistent=False)
        self.register_buffer("landmarks", torch.tensor(arrays.landmarks), persistent=False)

    def rest(self, shape: Float[Tensor, "bodies 10"], vertices: Tensor | slice = np.s_[:]) -> Bodies:
        blend = nn.functional.pad(shape, (1, 0), value=1.0)
        return Bodies(*(torch.tensordot(blend, b, 1) for b in (self.joint_blends, self.vertex_blends[:, vertices])))

    def forward(
        self,
        rotations: Float[Tensor, "bodies 22 3 3"],
        shape: Float[Tensor, "bodies 10"],
        vertices: Tensor | slice = np.s_[:],
        offsets: Tensor | float = 0.0,
    ) -> Bodies:
        """Before any translation. `offsets` move the vertices at rest, as clothes do."""
        with torch.autocast(rotations.device.type, enabled=False):
            rest = self.rest(shape.expand(len(rotations), -1), vertices)
            bones = rest.joints - rest.joints[:, BODY_PARENTS]
            turns, joints = [rotations[:, 0]], [rest.joints[:, 0]]
            for parent, turn, bone in zip(BODY_PARENTS[1:], rotations.unbind(1)[1:], bones.unbind(1)[1:], strict=True):
                joints.append(joints[parent] + (turns[parent] * bone[:, None]).sum(-1))
                turns.append(turns[parent] @ turn)
            posed, turned = torch.stack(joints, 1), torch.stack(turns, 1)
            surface = rest.vertices + offsets
            if self.correctives is not None:
                bends = (rotations[:, 1:] - torch.eye(3, device=rotations.device)).flatten(1)
                surface = surface + torch.tensordot(bends, self.correctives[:, vertices], 1)
            weights = self.weights[vertices]
            blended = (weights @ turned.flatten(2)).unflatten(2, (3, 3))
            shifts = weights @ (posed - (turned * rest.joints[:, :, None]).sum(-1))
            return Bodies(posed, (blended * surface[:, :, None]).sum(-1) + shifts)

    def pose(
        self, parameters: BodyParameters, vertices: Tensor | slice = np.s_[:], offsets: Tensor | float = 0.0
    ) -> Bodies:
        """Without `details`."""
        bodies = self(roma.rotvec_to_rotmat(parameters.rotations), parameters.shape, vertices, offsets)
        return Bodies(*(points + parameters.translation[:, None] for points in (bodies.joints, bodies.vertices)))

    def mesh(self, parameters: BodyParameters) -> Bodies:
        """With all that the model has."""
        return self.pose(parameters)

    def points(self, parameters: BodyParameters, names: Sequence[str]) -> Float[Tensor, "bodies names 3"]:
        """Any of `POINTS` and `BODY_25`."""
        bodies = self.pose(parameters, self.landmarks)
        return torch.cat([bodies.joints, bodies.vertices], 1)[:, torch.tensor([*map(sources_of, names)])].mean(2)

    def moved(self, parameters: BodyParameters, transform: Float[np.ndarray, "*bodies 4 4"]) -> BodyParameters:
        """The same bodies in another frame."""
        matrix, pelvis = torch.tensor(transform).float(), self.rest(parameters.shape, np.s_[:0]).joints[:, 0]
        turn = matrix[..., :3, :3]
        root = roma.rotmat_to_rotvec(turn @ roma.rotvec_to_rotmat(parameters.rotations[:, 0]))
        place = (turn * (pelvis + parameters.translation)[:, None]).sum(-1) + matrix[..., :3, 3]
        rotations = torch.cat([root[:, None], parameters.rotations[:, 1:]], 1)
        return replace(parameters, rotations=rotations, translation=place - pelvis)

    def shape_like(self, other: BodyModel, shape: Float[Tensor, "bodies 10"]) -> Float[Tensor, "bodies 10"]:
        """Our nearest shape to that of a model with the same mesh, such as another gender's."""
        ours, theirs = ((m.vertex_blends - m.joint_blends[:, :1]).flatten(1).double() for m in (self, other))
        theirs[0] -= ours[0]
        conversion = theirs @ torch.linalg.pinv(ours[1:])
        return nn.functional.pad(shape, (1, 0), value=1.0) @ conversion.float()

    def regress_joints(self, vertices: Float[Tensor, "bodies vertices 3"]) -> Tensor | None:
        """For models that define their joints from their vertices."""
        return None
