"""Fitted bodies on disk, under the smplx package's argument names."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from egopose.bodies.model import BodyParameters
from egopose.bodies.skeleton import SHAPE_VALUES
from egopose.bodies.smpl import DETAILS, package_arguments
from egopose.errors import UnreadableFile
from egopose.io.files import write_bytes
from egopose.io.pickles import read_pickle

_BODY_POSE = 63


def to_arrays(parameters: BodyParameters, model: str) -> dict[str, np.ndarray]:
    return {key: tensor.numpy(force=True).copy() for key, tensor in package_arguments(parameters, model).items()}


def write_fit(path: Path, parameters: BodyParameters, model: str) -> None:
    write_bytes(path, pickle.dumps(to_arrays(parameters, model), protocol=4))


def read_fit(path: Path, model: str) -> BodyParameters:
    """One body. Keys that are not the model's, such as a pose embedding, are passed over."""
    content: Any = read_pickle(path)
    details = DETAILS.get(model, {})
    sizes = {"transl": 3, "global_orient": 3, "betas": SHAPE_VALUES}
    sizes["body_pose"] = _BODY_POSE + details.get("hand_joints", 0)
    values = {}
    for key, size in (sizes | details).items():
        value = np.asarray(
            content.get(key, () if key in sizes else np.zeros(size)) if isinstance(content, Mapping) else ()
        )
        if value.size != size or value.dtype.kind not in "fi" or not np.isfinite(value).all():
            raise UnreadableFile(f"{path}: expected {size} finite values as {key} of {model}, and found {value.size}.")
        values[key] = torch.tensor(value, dtype=torch.float32).reshape(1, size)
    body_pose = values.pop("body_pose")
    if "hand_joints" in values:
        values["hand_joints"] = body_pose[:, _BODY_POSE:]
    rotations = torch.cat([values.pop("global_orient"), body_pose[:, :_BODY_POSE]], 1).reshape(1, -1, 3)
    return BodyParameters(rotations, values.pop("transl"), values.pop("betas"), values)
