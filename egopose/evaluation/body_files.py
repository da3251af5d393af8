"""Any method's bodies, from one .npz or a folder of them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import roma
import torch

from egopose.bodies.model import Bodies, BodyParameters
from egopose.bodies.registry import body_model
from egopose.bodies.skeleton import BODY_JOINTS, SHAPE_VALUES
from egopose.datasets.layouts import frame_number
from egopose.datasets.reader import FrameRef
from egopose.errors import EgoposeError
from egopose.evaluation.files import LARGEST_BODY
from egopose.io.arrays import read_arrays
from egopose.io.files import list_files
from egopose.terminal import say

_KEYS = ("frames", "imgname", "joints", "vertices", "pose", "betas")
_BATCH = 32
_SPAN_SAMPLES = 100


def stored_bodies(path: Path, frames: Sequence[FrameRef], model_name: str) -> Iterator[tuple[FrameRef, Bodies]]:
    """For those of `frames` that the files name, by a path with the sequence's name that ends in the frame's id."""
    wanted = {(frame.sequence, frame.number): frame for frame in frames}
    sequences, seen = {frame.sequence for frame in frames}, set()
    for file in list_files(path, (".npz",)) if path.is_dir() else [path]:
        arrays = _checked(file)
        rows = {}
        for row, name in enumerate(arrays.pop("frames")):
            *folders, last = re.split(r"[/\\]", name)
            key = next((folder for folder in folders[::-1] if folder in sequences), ""), frame_number(last) or 0
            if key in seen:
                raise EgoposeError(f"{file} has {name} a second time; give each frame once.")
            if key in wanted:
                seen.add(key)
                rows[key] = row
        keys = sorted(rows)
        for batch in (keys[start : start + _BATCH] for start in range(0, len(keys), _BATCH)):
            tensors = {
                name: torch.from_numpy(values[[rows[key] for key in batch]]).float() for name, values in arrays.items()
            }
            try:
                bodies = _bodies(file, tensors, model_name)
            except EgoposeError as error:
                if "joints" not in arrays:
                    raise
                say(f"Scoring only the joints: {error}")  # they need no body model
                arrays = {"joints": arrays["joints"]}
                bodies = _bodies(file, {"joints": tensors["joints"]}, model_name)
            for n, key in enumerate(batch):
                yield wanted[key], Bodies(bodies.joints[n : n + 1], bodies.vertices[n : n + 1])


def _checked(file: Path) -> dict[str, np.ndarray]:
    arrays = read_arrays(file, (), _KEYS)
    names = arrays.pop("frames", arrays.pop("imgname", None))
    if names is None or not ({"joints", "vertices"} & set(arrays) or {"pose", "betas"} <= set(arrays)):
        raise EgoposeError(f"{file} needs `frames`, and `vertices`, `joints`, or `pose` with `betas`.")
    for name, values in arrays.items():
        points = name in ("joints", "vertices")
        if values.shape[:1] != (names.size,) or values.dtype.kind != "f" or (points and values.shape[2:] != (3,)):
            raise EgoposeError(f"{file}: {name} is {values.dtype} {values.shape}, for {names.size:,} frames.")
        if not np.isfinite(values).all():
            raise EgoposeError(f"{file}: {name} is not all finite; leaving frames out would flatter the score.")
        some = values[:: 1 + len(values) // _SPAN_SAMPLES]  # one alone may be a method's failure
        if points and values.size and (span := np.median(np.ptp(some, axis=1).max(1))) > LARGEST_BODY:
            raise EgoposeError(f"{file}: its bodies are {span:,.0f} across; give them in metres.")
    return arrays | {"frames": names.astype(str).ravel()}


def _bodies(file: Path, given: dict[str, torch.Tensor], model_name: str) -> Bodies:
    if "vertices" not in given and {"pose", "betas"} <= set(given):
        posed = body_model(model_name).mesh(_parameters(file, given["pose"], given["betas"], model_name))
        own = given.get("joints", posed.joints)
        return Bodies(own, posed.vertices - posed.joints[:, :1] + own[:, :1])
    if "joints" in given:
        return Bodies(given["joints"], given.get("vertices", given["joints"][:, :0]))
    model = body_model(model_name)
    fits = given["vertices"].shape[1] == len(model.weights)
    if not fits or (joints := model.regress_joints(given["vertices"])) is None:
        raise EgoposeError(
            f"{file}: {model.name} gives no joints from these {given['vertices'].shape[1]:,} vertices; add `joints`."
        )
    return Bodies(joints, given["vertices"])


def _parameters(file: Path, pose: torch.Tensor, betas: torch.Tensor, model_name: str) -> BodyParameters:
    count = len(BODY_JOINTS)
    pose = (roma.rotmat_to_rotvec(pose) if pose.shape[2:] == (3, 3) else pose).reshape(len(pose), -1)
    if pose.shape[1] not in (3 * count, 3 * count + 6) or betas.shape[1:] != (SHAPE_VALUES,):
        raise EgoposeError(f"{file}: expected 22 or 24 rotations in pose, the root's first, and 10 betas.")
    hands = {"hand_joints": pose[:, 3 * count :]} if pose.shape[1] > 3 * count else {}
    if hands and model_name != "smpl":
        raise EgoposeError(
            f"{file} has SMPL's 24 rotations, and its betas would mean another shape in the labels' {model_name}; "
            "score it against SMPL fits, with --option body_model=smpl."
        )
    return BodyParameters(pose[:, : 3 * count].unflatten(1, (count, 3)), torch.zeros(len(pose), 3), betas, hands)
