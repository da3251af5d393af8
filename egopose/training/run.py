"""One stage's run, from its first weights to its model folder."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from omegaconf import OmegaConf
from pytorch_lightning import seed_everything
from torch import distributed, nn
from torch.utils.data import DataLoader

from egopose.datasets.cache import TrainingSize
from egopose.datasets.datamodule import FramesDataModule, Source
from egopose.datasets.sample import Batch
from egopose.geometry.camera import Camera
from egopose.io.files import exclusive, one_at_a_time, remove_partial_writes, write_bytes
from egopose.models.card import PartName, Provenance
from egopose.models.folder import ModelFolder, save_model
from egopose.models.framing import Framing
from egopose.models.pipeline import Pipeline
from egopose.networks.baselines import MeanPose
from egopose.networks.registry import build_network
from egopose.training.confidence import calibrate_confidence
from egopose.training.config import Recipe, StageName, TrainConfig
from egopose.training.fitting import choose_workers, fastest_augmentation, fit
from egopose.training.initial_weights import initialise
from egopose.training.logging import is_first_process
from egopose.training.stages import STAGES
from egopose.training.stages.base import Stage


@dataclass(frozen=True)
class Run:
    name: StageName
    config: TrainConfig
    recipe: Recipe
    sources: Sequence[Source]
    camera: Camera
    earlier: Sequence[ModelFolder]

    def train_into(self, folder: Path, data_record: dict[str, Any]) -> ModelFolder:
        """Under DDP every process comes here, and the first alone writes."""
        if is_first_process():
            with exclusive(folder):
                remove_partial_writes(folder)
                write_bytes(folder / "config.yaml", OmegaConf.to_yaml(self.config.model_dump(mode="json")).encode())
                self._save(folder, data_record, *self._train(folder))
                for checkpoint in folder.glob("*.ckpt"):
                    checkpoint.unlink()
        else:
            self._train(folder)
        if distributed.is_available() and distributed.is_initialized():
            distributed.barrier()
        return ModelFolder.open(folder)

    @property
    def _owners(self) -> dict[PartName, ModelFolder]:
        return {part: model for model in self.earlier for part in model.card.architecture.parts}

    def _train(self, folder: Path) -> tuple[Stage, Any, dict[str, float]]:
        config, recipe = self.config, self.recipe
        seed_everything(config.seed, verbose=False)
        stage = STAGES[self.name](self._assemble(), recipe)
        with one_at_a_time(config.cache):
            data = FramesDataModule(
                self.sources,
                TrainingSize(Framing.of(config.model, self.camera), stage.image_size(), stage.depth_size()),
                config.cache,
                recipe.augment,
                recipe.batch_size,
                config.trainer.validation_frames,
                config.seed,
                choose_workers(config.trainer),
                config.trainer.prefetch,
                recipe.pool,
                fastest_augmentation(recipe.augment.apply, config.trainer),
            )
        mean_pose, network = data.mean_pose(), stage.pipeline.parts[stage.trained[0]]
        if isinstance(network, MeanPose):
            network.joints.copy_(torch.as_tensor(mean_pose))
            return stage, mean_pose, {}
        validation = fit(stage, data, folder, config)
        batches = DataLoader(data.validation, 16, collate_fn=Batch.collate)
        # Not on the CPU beside a GPU, as the loaders are still filling their queues there.
        calibrate_confidence(stage.pipeline, batches, stage.trainer.strategy.root_device)
        return stage, mean_pose, validation

    def _assemble(self) -> Pipeline:
        """The earlier stages' parts, and the one to train."""
        model = self.config.model
        part = STAGES[self.name].needs(model).trains
        spec = model.parts[part]
        networks: dict[PartName, nn.Module] = {key: owner.network(key) for key, owner in self._owners.items()}
        if part not in networks:
            networks[part] = build_network(spec.network, spec.settings)
            if not isinstance(networks[part], MeanPose):
                # The heatmap network lives on inside the pose network.
                initialise(
                    networks[part], part, self.recipe, networks.pop("heatmap") if "heatmap" in self._owners else None
                )
        parts = {key: model.parts[key] for key in networks}
        if (side := self.recipe.image_side) and spec.image_size:
            scene_side = spec.scene_side * side // spec.image_size[0]
            parts[part] = spec.model_copy(update={"image_size": (side, side), "scene_side": scene_side})
        return Pipeline(model.model_copy(update={"parts": parts}), networks)

    def _save(
        self, folder: Path, data_record: dict[str, Any], stage: Stage, mean_pose: Any, validation: dict[str, float]
    ) -> None:
        record = Provenance(
            source=f"stage {self.name}",
            data=data_record,
            recipe=self.recipe.model_dump(mode="json") | {"seed": self.config.seed, "steps": stage.global_step},
            validation=validation,
            command=shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]]),
            git_commit=_git_commit(),
        )
        architecture = stage.pipeline.architecture
        save_model(
            folder,
            architecture,
            {part: stage.pipeline.parts[part].state_dict() for part in architecture.parts},
            self.camera,
            {
                part: record if part in stage.trained else self._owners[part].card.provenance[part]
                for part in architecture.parts
            },
            None if mean_pose is None else mean_pose.tolist(),
        )


def _git_commit() -> str | None:
    """Of this package, when it runs from a checkout."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except OSError, subprocess.CalledProcessError:
        return None
