"""The checkpoints that SceneEgo's authors and their predecessors released, as parts of a model."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from egopose.errors import EgoposeError
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.io.files import atomic, require_vacant, sha256
from egopose.io.pickles import read_checkpoint
from egopose.models.card import Architecture, PartName, PartSpec, Provenance
from egopose.models.folder import ModelFolder, save_model
from egopose.networks.registry import build_unfilled

State = dict[str, Tensor]

# From their names to ours: each pattern applies in turn, wherever it matches.
_RENAMES: dict[PartName, list[tuple[str, Any]]] = {
    "segmentation": [(r"^(?!last_layer)", "encoder.trunk."), (r"^last_layer", "head")],
    "depth": [
        (r"^E\.base\.", "encoder.trunk.layer"),
        (r"^D\.up(\d)", lambda match: f"decoder.{int(match[1]) - 1}"),
        (r"^MFF\.up(\d)", lambda match: f"fusion.{int(match[1]) - 1}"),
        *(
            (rf"^((?:decoder|fusion)\.\d)\.{old}\.", rf"\1.{new}.")
            for old, new in zip(
                ("conv1", "bn1", "conv1_2", "bn1_2", "conv2", "bn2"),
                ("deep.0", "deep.1", "deep.3", "deep.4", "shallow.0", "shallow.1"),
                strict=True,
            )
        ),
        (r"^(D|MFF)\.(conv|bn)", lambda m: f"{'bottleneck' if m[1] == 'D' else 'fusion_mix'}.{int(m[2] == 'bn')}"),
        (r"^R\.conv2", "output"),
        (r"^R\.(conv|bn)(\d)", lambda match: f"refinement.{3 * int(match[2]) + (match[1] == 'bn')}"),
    ],
    "inpainting": [
        (r"^inc\.conv\.conv", "down.0"),
        (r"^down(\d)\.mpconv\.1\.conv", r"down.\1"),
        (r"^up(\d)\.conv\.conv", lambda match: f"up.{int(match[1]) - 1}"),
        (r"^outc\.conv", "output"),
    ],
    "pose": [
        (r"^backbone\.deconv_layers\.(\d)", lambda m: f"heatmap.decoder.{int(m[1]) // 3}.{int(m[1]) % 3}"),
        (r"^backbone\.final_layer", "heatmap.output"),
        (r"^backbone", "heatmap.encoder.trunk"),
        (r"^process_features\.0", "reduce"),
        (r"^volume_net(\.encoder_decoder)?", "v2v"),
        (r"\.(encoder|decoder|skip)_res(\d)", lambda match: f".levels.{int(match[2]) - 1}.{match[1]}"),
        (r"\.decoder_upsample(\d)", lambda match: f".levels.{int(match[1]) - 1}.up"),
        (r"\.mid_res", ".middle"),
        (r"_layers?\.", "."),
        (r"\.res_branch", ".branch"),
        (r"\.skip_con", ".shortcut"),
        (r"\.block", ""),
    ],
}


@dataclass(frozen=True)
class _Found:
    part: PartName
    title: str
    spec: PartSpec
    state: State


def released_architecture() -> Architecture:
    """The release differs from its paper. Each difference is a setting here; docs/reproducing.md explains them."""
    unet = {"side": 128, "takes_mask": False, "floor_mask_pixels": True}
    pose = {
        "heatmap": {"backbone": "resnet50", "heatmaps": 16},
        "side": 2.0,
        "intersection": False,
        "grid_spans_corners": True,
        "lift_from_full_frame": True,
        "squeeze_depth": True,
    }
    parts: dict[PartName, PartSpec] = {
        "segmentation": PartSpec(
            network="hrnet", settings={"backbone": "hrnet_w48"}, image_size=(473, 473), shrink_via=512
        ),
        "depth": PartSpec(
            network="hu_depth", settings={"backbone": "legacy_senet154"}, image_size=(256, 256), shrink_via=512
        ),
        "inpainting": PartSpec(network="unet", settings=unet),
        "pose": PartSpec(network="voxel_pose", settings=pose, image_size=(256, 256), channels="bgr", scene_side=1024),
    }
    return Architecture(name="released", parts=parts, fit="central_square", ignore_affine=True)


def import_weights(files: Sequence[Path], out: Path) -> ModelFolder:
    """Recognise each file by its tensors. Any subset makes a model; `out` appears only when it is whole."""
    require_vacant(out)
    found: dict[PartName, tuple[Path, _Found]] = {}
    for file in files:
        parts = list(_recognise(read_checkpoint(file)))
        if not parts:
            raise EgoposeError(
                f"{file} holds none of the networks that egopose imports: SceneEgo's pose, depth and "
                "segmentation, Hu's SENet-154 on NYU, and HRNet-W48 on LIP."
            )
        for part in parts:
            if part.part in found:
                raise EgoposeError(f"{found[part.part][0]} and {file} both hold a {part.part} network; give one.")
            found[part.part] = file, part
    digests = {file: sha256(file) for file in files}
    architecture = released_architecture().model_copy(
        update={"parts": {n: part.spec for n, (_, part) in found.items()}}
    )
    states = {name: _translated(file, part) for name, (file, part) in found.items()}
    provenance = {
        name: Provenance(source=part.title, data={"file": file.name, "sha256": digests[file]})
        for name, (file, part) in found.items()
    }
    with atomic(out.resolve()) as partial:
        save_model(partial, architecture, states, CALIBRATIONS["sceneego"], provenance)
    return ModelFolder.open(out)


def _recognise(checkpoint: Any) -> Iterator[_Found]:
    if not isinstance(checkpoint, Mapping):
        return

    def found(part: PartName, title: str, state: State, **settings: Any) -> _Found:
        spec = released_architecture().parts[part]
        return _Found(part, title, spec.model_copy(update={"settings": spec.settings | settings}), state)

    bare = "state_dict" not in checkpoint
    for candidate in (checkpoint,) if bare else (checkpoint["state_dict"], checkpoint.get("unet_state_dict")):
        items = candidate.items() if isinstance(candidate, Mapping) else ()
        state = {re.sub(r"^((module|model)\.)+", "", str(k)): v for k, v in items if isinstance(v, Tensor)}
        if (stem := state.get("volume_net.front_layers.0.block.0.weight")) is not None:
            yield found("pose", "SceneEgo's pose network", state, intersection=stem.shape[1:2] == (65,))
        elif "inc.conv.conv.0.weight" in state:
            yield found("inpainting", "SceneEgo's inpainter", state)
        elif "MFF.conv.weight" in state:
            # Hu's own file is a bare state dict, from a PyTorch whose enlargements aligned corners.
            title = "Hu et al. on NYU-Depth V2" if bare else "SceneEgo's depth network"
            yield found("depth", title, state, align_corners=bare)
        elif (classes := state.get("last_layer.3.bias")) is not None:
            title = "SceneEgo's segmentation network" if classes.numel() == 2 else "HRNetV2-W48 on LIP"
            yield found("segmentation", title, state, classes=classes.numel())


def _translated(file: Path, found: _Found) -> State:
    state = {}
    for key, value in found.state.items():
        for pattern, replacement in _RENAMES[found.part]:
            key = re.sub(pattern, replacement, key)
        state[key] = value
    expected = build_unfilled(found.spec.network, found.spec.settings).state_dict()
    # Files from before PyTorch 0.4.1 have no batch counters.
    state = {key: value for key, value in expected.items() if key.endswith("num_batches_tracked")} | state
    for key, wanted in expected.items():
        shape = tuple(state[key].shape) if key in state else "missing"
        if shape != tuple(wanted.shape):
            raise EgoposeError(
                f"{file} looks like {found.title}, but {key} is {shape} where {tuple(wanted.shape)} is expected."
            )
        if not state[key].isfinite().all():
            raise EgoposeError(f"{file}: {key} is not finite; download the file again.")
    return {key: state[key].detach().clone() for key in expected}
