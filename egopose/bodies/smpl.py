"""SMPL and SMPL-X, through the smplx package, from the files that a user has licensed."""

import contextlib
import io
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from egopose.bodies.model import Bodies, BodyModel, BodyParameters, ModelArrays
from egopose.bodies.skeleton import BODY_JOINTS, LANDMARKS, SHAPE_VALUES
from egopose.errors import EgoposeError
from egopose.extras import require
from egopose.io.arrays import read_arrays
from egopose.io.pickles import Inert, read_pickle

HAND_COMPONENTS = 12
DETAILS = {
    "smpl": {"hand_joints": 6},
    "smplx": {
        **dict.fromkeys(("left_hand_pose", "right_hand_pose"), HAND_COMPONENTS),
        **dict.fromkeys(("jaw_pose", "leye_pose", "reye_pose"), 3),
        "expression": 10,
    },
}
_BODY = ("v_template", "shapedirs", "posedirs", "J_regressor", "kintree_table", "weights", "f")
_HANDS_AND_FACE = (
    "hands_componentsl",
    "hands_componentsr",
    "hands_meanl",
    "hands_meanr",
    "lmk_faces_idx",
    "lmk_bary_coords",
)
# The pickles hold objects of these classes. Only their stored values are read, so chumpy is not needed.
_STORED_CLASSES = ("chumpy.ch.Ch", "scipy.sparse.csc.csc_matrix", "scipy.sparse._csc.csc_matrix")
VERTEX_NAMES = (
    "nose",
    "reye",
    "leye",
    "rear",
    "lear",
    "LBigToe",
    "LSmallToe",
    "LHeel",
    "RBigToe",
    "RSmallToe",
    "RHeel",
)


def package_arguments(parameters: BodyParameters, model: str) -> dict[str, Tensor]:
    """Under the smplx package's names, with hands and face at rest unless they are given."""
    details = {
        key: parameters.details.get(key, parameters.shape.new_zeros(len(parameters), size))
        for key, size in DETAILS.get(model, {}).items()
    }
    hands = [details.pop("hand_joints")] if "hand_joints" in details else []
    return {
        "transl": parameters.translation,
        "global_orient": parameters.rotations[:, 0],
        "body_pose": torch.cat([parameters.rotations[:, 1:].flatten(1), *hands], 1),
        "betas": parameters.shape,
        **details,
    }


class SmplModel(BodyModel):
    def __init__(self, name: str, file: Path) -> None:
        smplx = require("smplx", "bodies")
        arrays = _read_model(file, _BODY + _HANDS_AND_FACE * (name == "smplx"))
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # it warns of files with ten shape values
                package = _build(smplx, name, arrays)
            ids = require("smplx.vertex_ids", "bodies").vertex_ids["smplx" if name == "smplx" else "smplh"]
            vertices = torch.cat([package.v_template[None], package.shapedirs.permute(2, 0, 1)])
            joints = len(BODY_JOINTS)
            linear = ModelArrays(
                vertices.numpy(),
                (package.J_regressor[:joints] @ vertices).numpy(),
                arrays["f"],
                package.lbs_weights.numpy(),
                package.parents.tolist(),
                range(joints),
                [ids[key] for _, key in zip(LANDMARKS, VERTEX_NAMES, strict=True)],
                package.posedirs[: 9 * (joints - 1)].unflatten(1, (-1, 3)).numpy(),
            )
            super().__init__(name, linear)
            self.package = package.requires_grad_(False)
            self.mesh(BodyParameters(torch.zeros(1, joints, 3), torch.zeros(1, 3), torch.zeros(1, SHAPE_VALUES)))
        except (ValueError, IndexError, RuntimeError, TypeError) as error:
            raise EgoposeError(f"{file} is not a {name} model ({error}); download it again.") from None

    def mesh(self, parameters: BodyParameters) -> Bodies:
        self.package.batch_size = len(parameters)
        output = self.package(**package_arguments(parameters, self.name))
        return Bodies(output.joints[:, : self._scored_joints], output.vertices)

    def regress_joints(self, vertices: Tensor) -> Tensor:
        return self.package.J_regressor[: self._scored_joints] @ vertices

    @property
    def _scored_joints(self) -> int:
        return len(BODY_JOINTS) + 2 * (self.name == "smpl")


def _build(smplx: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    if name == "smpl":
        return smplx.SMPL("", data_struct=smplx.utils.Struct(**arrays), num_betas=SHAPE_VALUES)
    # This class insists on opening a file, and unpickles whatever is in it; so it gets a copy with plain arrays.
    with tempfile.TemporaryDirectory() as folder:
        np.savez(copy := Path(folder, "model.npz"), allow_pickle=False, **arrays)
        return smplx.SMPLX(str(copy), num_betas=SHAPE_VALUES, num_pca_comps=HAND_COMPONENTS)


def _read_model(file: Path, keys: tuple[str, ...]) -> dict[str, np.ndarray]:
    if file.suffix.lower() == ".npz":
        return read_arrays(file, keys)
    content = read_pickle(file, inert=_STORED_CLASSES)
    try:
        return {key: _plain(content[key]) for key in keys}
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise EgoposeError(f"{file} is not a whole body model (at {error}); download it again.") from None


def _plain(value: Any) -> np.ndarray:
    if not isinstance(value, Inert):
        return np.asarray(value)
    if "indptr" not in value.state:
        return np.asarray(value.state["x"])
    matrix = sparse.csc_array(tuple(value.state[key] for key in ("data", "indices", "indptr")), value.state["_shape"])
    matrix.check_format()
    return matrix.toarray()
