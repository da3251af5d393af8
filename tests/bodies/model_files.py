"""Files in SMPL's and SMPL-X's formats, made from anny, so that the real smplx package has something to load."""

import pickle
import sys
from types import ModuleType
from unittest.mock import patch

import numpy as np
from scipy import sparse
from smplx.vertex_ids import vertex_ids

from egopose.bodies.registry import anny_model
from egopose.bodies.skeleton import BODY_PARENTS
from egopose.bodies.smpl import VERTEX_NAMES

SIZES = {"smpl": (6890, 24), "smplx": (10475, 55)}


def model_arrays(name, correctives=0.0):
    """anny's surface, then a loose vertex for each joint, with the landmarks where the package looks for them."""
    anny, (count, bones), rng = anny_model(), SIZES[name], np.random.default_rng(0)
    own = anny.weights.shape[0]
    ids = [vertex_ids["smplx" if name == "smplx" else "smplh"][key] for key in VERTEX_NAMES]
    places = np.setdiff1d(np.arange(count), ids)[: own + 22]
    blends, weights = np.zeros((11, count, 3)) + anny.joint_blends[:, :1].numpy(), np.eye(bones)[[0] * count]
    blends[:, places] = np.concatenate([anny.vertex_blends, anny.joint_blends], 1)
    weights[places[:own], :22] = anny.weights
    weights[places[own:]] = np.eye(22, bones)
    blends[:, ids], weights[ids] = blends[:, places[anny.landmarks]], weights[places[anny.landmarks]]
    parents = [*BODY_PARENTS, *([20, 21] if name == "smpl" else [15] * 3 + [20] * 15 + [21] * 15)]
    shapes = np.moveaxis(blends[1:], 0, -1)
    arrays = {
        "v_template": blends[0],
        "shapedirs": shapes if name == "smpl" else np.dstack([shapes, rng.normal(0, 1e-3, shapes.shape)]),
        "posedirs": np.float32(correctives) * rng.standard_normal((count, 3, 9 * (bones - 1)), np.float32),
        "J_regressor": np.eye(bones, 1) * np.zeros(count),
        "kintree_table": np.array([parents, range(bones)]).astype(np.uint32),
        "weights": weights,
        "f": places[anny.faces].astype(np.uint32),
    }
    arrays["J_regressor"][np.arange(bones), places[own + np.array([*range(22), *parents[22:]])]] = 1
    hands = {
        f"hands_{k}{side}": np.eye(45) if k == "components" else np.zeros(45)
        for k in ("components", "mean")
        for side in "lr"
    }
    face = {"lmk_faces_idx": np.arange(51), "lmk_bary_coords": np.full((51, 3), 1 / 3)}
    return arrays | (hands | face | {"joint2num": np.array({"Pelvis": 0})} if name == "smplx" else {})


def write_models(folder, correctives=0.0):
    """SMPL as its download has it: an old pickle with a chumpy object and a sparse matrix."""
    folder.mkdir(parents=True)
    np.savez(folder / "SMPLX_NEUTRAL.npz", **model_arrays("smplx", correctives))
    arrays, module = model_arrays("smpl", correctives), ModuleType("chumpy.ch")
    module.Ch = type("Ch", (), {"__module__": "chumpy.ch"})
    shapes = module.Ch()
    shapes.x, shapes._dirty_vars = arrays["shapedirs"], set()
    with patch.dict(sys.modules, {"chumpy": ModuleType("chumpy"), "chumpy.ch": module}):
        content = arrays | {"shapedirs": shapes, "J_regressor": sparse.csc_matrix(arrays["J_regressor"])}
        (folder / "basicModel_neutral_lbs_10_207_0_v1.0.0.pkl").write_bytes(pickle.dumps(content, protocol=2))
