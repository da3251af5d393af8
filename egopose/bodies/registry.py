"""Body models by name."""

import os
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from egopose.bodies.anny import AnnyModel
from egopose.bodies.model import BodyModel
from egopose.bodies.smpl import SmplModel
from egopose.errors import EgoposeError, choose
from egopose.io.files import files_below

BodyModelName = Literal["smpl", "smplx", "anny"]
Gender = Literal["neutral", "female", "male"]

_SITES = {"smpl": "https://smpl.is.tue.mpg.de", "smplx": "https://smpl-x.is.tue.mpg.de"}


def body_model(name: str = "anny", gender: Gender = "neutral") -> BodyModel:
    """Licensed files are looked for in EGOPOSE_BODY_MODELS, or else data/body_models. anny has no genders."""
    if choose({known: known for known in get_args(BodyModelName)}, name, "body model") == "anny":
        return anny_model()
    folder = Path(os.environ.get("EGOPOSE_BODY_MODELS") or "data/body_models")
    # As the smplx package names them, and as SMPL's own download does.
    stems = (f"{name}_{gender}.", *(f"basicmodel_{g}_lbs" for g in (gender, gender[0]) if name == "smpl"))
    for suffix in (".npz", ".pkl") if folder.is_dir() else ():
        for file in sorted(files_below(folder, (suffix,))):
            if file.name.lower().startswith(stems):
                return _licensed(name, file.resolve())
    wanted = folder / name / f"{name.upper()}_{gender.upper()}.{'npz' if name == 'smplx' else 'pkl'}"
    raise EgoposeError(
        f"The {gender} {name} model is missing; register at {_SITES[name]}, and put it at {wanted}, "
        "or set EGOPOSE_BODY_MODELS to its folder."
    )


@cache
def anny_model() -> AnnyModel:
    return AnnyModel()


_licensed = cache(SmplModel)
