"""Any body model's people in our clothes, ready for the renderer."""

from collections.abc import Iterator

import numpy as np
import roma
import torch

from egopose.bodies.anny import JOINT_BONES, MODEL_FROM_BAKED
from egopose.bodies.model import BodyModel, BodyParameters
from egopose.bodies.registry import anny_model
from egopose.bodies.rig import BONES, pair
from egopose.bodies.skeleton import BODY_PARENTS, LANDMARKS, indices
from egopose.synthesis.body import Body, Posed, Surface
from egopose.synthesis.outfit import Outfit
from egopose.synthesis.renderer import Person

_ARMS = indices(*(f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")))


def anny_parameters(posed: Posed, person: int) -> BodyParameters:
    """One of the generator's people as the anny body model has them: without fingers, and with ten shape values."""
    model, turns = anny_model(), posed.rotations[:, JOINT_BONES] @ MODEL_FROM_BAKED.T
    local = np.concatenate([turns[:, :1], turns[:, BODY_PARENTS[1:]].mT @ turns[:, 1:]], 1)
    shape = torch.from_numpy(model.people[person]).expand(len(turns), -1)
    translation = torch.from_numpy(posed.bones[:, 0]).float() - model.rest(shape, np.s_[:0]).joints[:, 0]
    return BodyParameters(roma.rotmat_to_rotvec(torch.from_numpy(local)).float(), translation, shape)


def surface_of(model: BodyModel) -> Surface:
    return Surface(model.faces, model.weights[:, _ARMS].sum(1).numpy())


def dressed(
    rng: np.random.Generator, model: BodyModel, parameters: BodyParameters, loose: bool = True
) -> Iterator[Person]:
    """The person in each frame. Clothes that are not `loose` are only painted on."""
    rest = model.rest(parameters.shape[:1])
    vertices, joints = (points[0].numpy() @ MODEL_FROM_BAKED for points in (rest.vertices, rest.joints))
    bones = np.zeros((len(BONES), 3))
    bones[JOINT_BONES] = joints
    bones[pair("eye")] = vertices[model.landmarks[[LANDMARKS.index(f"{side}_eye") for side in ("left", "right")]]]
    soles = np.array([0, 0, vertices[:, 2].min()])
    naked = Body((vertices - soles).astype(np.float32), bones - soles, surface_of(model))
    outfit = Outfit(rng, naked)
    clothes = torch.from_numpy((outfit.body.vertices - naked.vertices) @ MODEL_FROM_BAKED.T).float() * loose
    frames = (model.pose(parameters[n : n + 1], offsets=clothes) for n in range(len(parameters)))
    return (Person(outfit, frame.vertices[0].numpy()) for frame in frames)
