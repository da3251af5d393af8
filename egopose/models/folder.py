"""A model is a folder: card.json, and one safetensors file for each part."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera
from egopose.io.calibration import StoredCamera
from egopose.io.files import atomic, require_vacant, sha256, write_bytes
from egopose.io.records import read_versioned, write_json
from egopose.models.card import Architecture, Card, PartName, Provenance
from egopose.models.pipeline import Pipeline
from egopose.networks.registry import build_unfilled
from egopose.terminal import say

CARD = "card.json"


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: Card

    @staticmethod
    def open(path: Path) -> ModelFolder:
        if not (path / CARD).is_file():
            cause = f"is not a folder with a {CARD}" if path.exists() else "does not exist"
            raise EgoposeError(f"{path} {cause}; give a folder written by `egopose train` or `egopose import-weights`.")
        return ModelFolder(path, read_versioned(Card, path / CARD))

    def _weights(self, name: PartName) -> Path:
        return self.path / f"{name}.safetensors"

    def is_whole(self, name: PartName) -> bool:
        file = self._weights(name)
        return file.is_file() and sha256(file) == self.card.checksums[name]

    def state(self, name: PartName) -> dict[str, Tensor]:
        if name not in self.card.checksums:
            raise EgoposeError(f"{self.path} has no {name} part, only {', '.join(self.card.checksums)}.")
        file = self._weights(name)
        if not self.is_whole(name):
            raise EgoposeError(f"{file} is missing or does not match its checksum in {CARD}; copy the model again.")
        return safetensors.torch.load_file(file)

    def network(self, name: PartName) -> nn.Module:
        spec = self.card.architecture.parts[name]
        network = build_unfilled(spec.network, spec.settings)
        state = {key: value.float() if value.is_floating_point() else value for key, value in self.state(name).items()}
        try:
            network.load_state_dict(state, assign=True)
        except RuntimeError:
            raise EgoposeError(
                f"{self.path}: the {name} weights do not fit the settings in {CARD}; restore it."
            ) from None
        return network

    def copy_to(self, path: Path) -> ModelFolder:
        """The card and the weights, without a run's logs."""
        require_vacant(path)
        with atomic(path.resolve()) as partial:
            partial.mkdir()
            for name in (CARD, *(f"{part}.safetensors" for part in self.card.checksums)):
                shutil.copyfile(self.path / name, partial / name)
        return ModelFolder(path, self.card)

    def pipeline(self) -> Pipeline:
        return Pipeline(
            self.card.architecture, {name: self.network(name) for name in self.card.architecture.parts}
        ).eval()


def save_model(
    path: Path,
    architecture: Architecture,
    states: Mapping[PartName, Mapping[str, Tensor]],
    camera: Camera,
    provenance: Mapping[PartName, Provenance],
    mean_pose: Sequence[Sequence[float]] | None = None,
) -> ModelFolder:
    """The card goes last, so a folder that has one is whole."""
    checksums = {}
    for name in architecture.parts:
        file = path / f"{name}.safetensors"
        # Copies, since safetensors refuses the shared weights that a user's network may have.
        copies = {key: value.cpu().contiguous().clone() for key, value in states[name].items()}
        write_bytes(file, safetensors.torch.save(copies))
        checksums[name] = sha256(file)
    card = Card.model_validate(
        {
            "created": datetime.now(UTC).isoformat(),
            "egopose_version": version("egopose"),
            "architecture": architecture,
            "camera": StoredCamera.of(camera),
            "checksums": checksums,
            "provenance": provenance,
            "mean_pose": mean_pose,
        }
    )
    write_json(path / CARD, card.model_dump(mode="json"))
    return ModelFolder(path, card)


def newest(root: Path, suits: Callable[[Card], bool]) -> ModelFolder | None:
    models = []
    for folder in (file.parent for file in root.glob(f"**/{CARD}") if not file.parent.name.startswith(".")):
        try:
            models.append(ModelFolder.open(folder))
        except EgoposeError as error:
            say(f"Passing over a folder: {error}")
    return max((model for model in models if suits(model.card)), key=lambda model: model.card.created, default=None)
