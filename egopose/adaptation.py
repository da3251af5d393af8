"""Fine-tuning a model for one rig, on frames rendered through its lens and from its mount."""

import hashlib
import math
import re
from collections.abc import Sequence
from pathlib import Path

from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera
from egopose.models.folder import ModelFolder
from egopose.synthesis.generator import synthesize
from egopose.synthesis.layout import Mount
from egopose.training import runs
from egopose.training.config import DataConfig, compose_config

_SET_HERE = re.compile(r"[+~]*(data|model|recipes\.pose\.start)[.=]")


def adapt(
    start: ModelFolder,
    camera: Camera,
    mount: Mount,
    frames: int,
    motions: Path | None,
    overrides: Sequence[str],
    rotation: float = 0.0,
) -> ModelFolder:
    """The result's card holds `camera`, so predictions with it need no calibration file.

    `rotation` is as in `egopose.load`, and predictions need it again.
    """
    architecture = start.card.architecture
    if architecture.scene_input != "own":
        raise EgoposeError(f"{start.path} is not a realtime model; train others on `egopose synthesize --mount`.")
    for override in overrides:
        if _SET_HERE.match(override):
            raise EgoposeError(
                f"{override} would have no effect: `adapt` renders its own data, and keeps the model of --weights. "
                "To choose those, use `egopose train`."
            )
    config = compose_config(["experiment=adapt", *overrides])
    size = architecture.parts["pose"].image_size
    assert size is not None
    height = size[1] * 4 // 3 if architecture.fovea else size[1]  # some detail for the magnified middle
    upright = camera.rolled(math.radians(rotation))
    rig = hashlib.sha256(upright.fingerprint() + repr((mount, frames, motions, config.seed, height)).encode())
    root = config.data_root / f"adapt-{rig.hexdigest()[:8]}"
    synthesize(
        root,
        frames,
        config.seed,
        upright,
        motions,
        height=height,
        mount=mount,
        rare_postures=True,
        splits=("train", "val"),
    )
    recipe = config.recipes["pose"].model_copy(update={"start": start.path})
    changes = {
        "model": architecture.model_copy(update={"name": "adapted"}),
        "data": DataConfig(name="synthetic", root=root),
        "recipes": config.recipes | {"pose": recipe},
    }
    return runs.train(config.model_copy(update=changes), camera)
