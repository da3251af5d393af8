"""The mean of related models' weights, which often scores better than any of them and costs no more to run."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from egopose.errors import EgoposeError
from egopose.io.files import atomic, require_vacant
from egopose.models.card import PartName, Provenance
from egopose.models.folder import ModelFolder, save_model

# Layers that began apart have a cosine near zero, and their mean computes nothing. Small ones can align by chance.
_LEAST_COSINE = 0.5
_LEAST_LAYER_SIZE = 1000


def average_models(paths: Sequence[Path], out: Path) -> ModelFolder:
    """The models must descend from the same weights. The mean pose on the card is the last model's."""
    require_vacant(out)
    if len(paths) < 2:
        raise EgoposeError("Give at least two models to average.")
    models = [ModelFolder.open(path) for path in paths]
    first = models[0].card
    for model in models[1:]:
        renamed = model.card.architecture.model_copy(update={"name": first.architecture.name})
        for aspect, value in (("architecture", renamed), ("camera", model.card.camera)):
            if value != getattr(first, aspect):
                raise EgoposeError(f"{paths[0]} and {model.path} differ in their {aspect}, so they have no average.")
    states = {part: _mean_state(models, part) for part in first.architecture.parts}
    provenance = {part: _provenance(models, part) for part in states}
    with atomic(out.resolve()) as partial:
        save_model(partial, first.architecture, states, first.camera.camera(), provenance, models[-1].card.mean_pose)
    return ModelFolder.open(out)


def _mean_state(models: Sequence[ModelFolder], part: PartName) -> dict[str, Tensor]:
    first, *others = states = [model.network(part).state_dict() for model in models]
    for model, state in zip(models[1:], others, strict=True):
        if any(_unrelated(first[key], state[key]) for key in first):
            raise EgoposeError(
                f"The {part} weights of {models[0].path} and {model.path} are too far apart to average; "
                "give models of which one was fine-tuned from the other, or both from a third."
            )
    return {
        key: torch.stack([state[key] for state in states]).mean(0) if value.is_floating_point() else value
        for key, value in first.items()
    }


def _unrelated(first: Tensor, second: Tensor) -> bool:
    if first.ndim < 2 or first.numel() < _LEAST_LAYER_SIZE or not first.is_floating_point():
        return False
    return bool((first * second).sum() < _LEAST_COSINE * first.norm() * second.norm())


def _provenance(models: Sequence[ModelFolder], part: PartName) -> Provenance:
    members = [{"sha256": model.card.checksums[part], **model.card.provenance[part].model_dump()} for model in models]
    return Provenance(source=f"average of {len(models)} models", data={"models": members})
