"""Training a stage and all that it needs.

A run's folder is named by a hash of everything that decides its weights. So running a command again
resumes or reuses, a changed setting makes a new folder, and experiments share the stages they agree on.
"""

import hashlib
import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
from omegaconf import OmegaConf
from pytorch_lightning import seed_everything
from torch import nn

from egopose.datasets.cache import FrameCache, TrainingSize
from egopose.datasets.datamodule import FramesDataModule, Source
from egopose.datasets.reader import Reader
from egopose.datasets.registry import open_dataset
from egopose.errors import EgoposeError, choose
from egopose.io.calibration import StoredCamera
from egopose.io.files import exclusive, remove_partial_writes, write_bytes
from egopose.models.card import Architecture, PartName, Provenance
from egopose.models.folder import CARD, ModelFolder, save_model
from egopose.models.framing import Framing
from egopose.models.pipeline import Pipeline
from egopose.networks.baselines import MeanPose
from egopose.networks.registry import build_network
from egopose.terminal import say
from egopose.training.config import DataConfig, Recipe, StageName, TrainConfig
from egopose.training.fitting import RESUME_FILE, choose_workers, fit
from egopose.training.initial_weights import initialise
from egopose.training.stages import STAGES


def train(config: TrainConfig) -> ModelFolder:
    """Train `config.stage`, and first whichever of its prerequisites no earlier run has."""
    return _Planner(config).train_requested()


class _Planner:
    def __init__(self, config: TrainConfig) -> None:
        self.config = config
        self._readers: dict[str, Reader[Any]] = {}
        self._data_records: dict[tuple[int, tuple[str, ...]], dict[str, Any]] = {}
        self._done: dict[StageName, ModelFolder] = {}

    def train_requested(self) -> ModelFolder:
        name = self.config.stage.name
        if name == "all":
            name = "finetune" if self.config.recipes["finetune"].steps else "pose"
        order = self._in_order(name)
        # Mistakes in late stages show now, not after hours of training.
        for stage in order:
            self._check(stage)
        for stage in order:
            for source in self._sources(stage):
                source.index("train")
        for stage in order:
            self._done[stage] = self._run(
                stage, needed_by=None if self.config.stage.name in (stage, "all") else name
            )
        return self._done[name]

    def _in_order(self, name: StageName) -> list[StageName]:
        earlier = [
            stage
            for before in STAGES[name].needs(self.config.model).after
            for stage in self._in_order(before)
        ]
        return list(dict.fromkeys([*earlier, name]))

    def _check(self, name: StageName) -> None:
        model, recipe = self.config.model, self.config.recipes[name]
        part = STAGES[name].needs(model).trains
        if part not in model.parts:
            raise EgoposeError(
                f"model={model.name} has no {part} part; its parts are {', '.join(model.parts)}."
            )
        with torch.device("meta"):
            network = build_network(model.parts[part].network, model.parts[part].settings)
        if not recipe.steps and not isinstance(network, MeanPose):
            raise EgoposeError(f"recipes.{name}.steps is 0; raise it to train this stage.")
        if recipe.start and part not in ModelFolder.open(recipe.start).card.checksums:
            raise EgoposeError(
                f"recipes.{name}.start: {recipe.start} has no {part} part; choose a model that has."
            )

    def _reader(self, data: DataConfig) -> Reader[Any]:
        key = data.model_dump_json()
        if key not in self._readers:
            self._readers[key] = open_dataset(data.name, data.root, data.options)
        return self._readers[key]

    def _sources(self, name: StageName) -> list[Source]:
        labels, mix = STAGES[name].needs(self.config.model).labels, self.config.recipes[name].mix
        known = {self.config.data.name: self.config.data} | self.config.sources
        shares = mix or {self.config.data.name: 1}
        sources = [
            Source(self._reader(choose(known, key, "source")), share, labels) for key, share in shares.items()
        ]
        if self.config.model.fit != "lens" and len({type(source.reader.camera) for source in sources}) > 1:
            raise EgoposeError(
                f"recipes.{name}.mix has two kinds of lens, which only model.fit=lens can batch."
            )
        return sources

    def _data_record(self, source: Source) -> dict[str, Any]:
        """What a source holds, by content and not by place."""
        key = id(source.reader), source.labels
        if key not in self._data_records:
            frames, cache = source.index("train").frames, FrameCache(self.config.cache, source.reader)
            digest = hashlib.sha256(repr(cache.decoding_settings()).encode())
            for frame, content in zip(frames, cache.content_digests(frames), strict=True):
                digest.update(content + (b"" if frame.joints is None else frame.joints.tobytes()))
            self._data_records[key] = {"frames": len(frames), "sha256": digest.hexdigest()}
        return self._data_records[key] | {"share": source.share}

    def _run(self, name: StageName, needed_by: StageName | None) -> ModelFolder:
        config, needs = self.config, STAGES[name].needs(self.config.model)
        recipe = config.recipes[name]
        recipe = recipe.model_copy(
            update={"steps": min(recipe.steps, config.trainer.max_steps or recipe.steps)}
        )
        earlier = [self._done[before] for before in needs.after]
        data = {source.reader.name: self._data_record(source) for source in self._sources(name)}
        identity = {
            "part": config.model.parts[needs.trains].model_dump(mode="json"),
            "framing": (config.model.fit, config.model.ignore_affine),
            "scene_input": config.model.scene_input if needs.trains == "pose" else None,
            "camera": StoredCamera.of(self._reader(config.data).camera).model_dump(exclude={"max_angle"}),
            "recipe": recipe.model_dump(mode="json", exclude={"start", "mix"}),
            "start": recipe.start and ModelFolder.open(recipe.start).card.checksums[needs.trains],
            "earlier": [model.card.checksums for model in earlier],
            "data": data,
            "seed": config.seed,
            "precision": config.trainer.precision,
        }
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
        folder = config.checkpoints / f"{config.model.name}-{name}-{digest}"
        if (folder / CARD).exists():
            say(f"Stage {name} is already trained with these settings: {folder}")
            return ModelFolder.open(folder)
        reason = f"Stage {needed_by} needs {name}, which is not trained yet. " if needed_by else ""
        say(f"{reason}Training {name} into {folder}")
        with exclusive(folder):
            remove_partial_writes(folder)
            return self._train(name, recipe, earlier, data, folder)

    def _train(
        self,
        name: StageName,
        recipe: Recipe,
        earlier: list[ModelFolder],
        data_record: dict[str, Any],
        folder: Path,
    ) -> ModelFolder:
        config = self.config
        seed_everything(config.seed, verbose=False)
        owners = {part: model for model in earlier for part in model.card.architecture.parts}
        pipeline = self._assemble(name, recipe, owners)
        stage, camera = STAGES[name](pipeline, recipe), self._reader(config.data).camera
        size = TrainingSize(Framing.of(config.model, camera), stage.image_size(), stage.depth_size())
        data = FramesDataModule(
            self._sources(name),
            size,
            config.cache,
            recipe.augment,
            recipe.batch_size,
            config.trainer.validation_frames,
            config.seed,
            choose_workers(config.trainer),
        )
        write_bytes(folder / "config.yaml", OmegaConf.to_yaml(config.model_dump(mode="json")).encode())
        mean_pose, network = data.mean_pose(), pipeline.parts[stage.trained[0]]
        if isinstance(network, MeanPose):
            network.joints.copy_(torch.as_tensor(mean_pose))
        validation = {} if isinstance(network, MeanPose) else fit(stage, data, folder, config)

        record = Provenance(
            source=f"stage {name}",
            data=data_record,
            recipe=recipe.model_dump(mode="json") | {"seed": config.seed},
            validation=validation,
            command=shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]]),
            git_commit=_git_commit(),
        )
        parts = pipeline.architecture.parts
        provenance = {
            part: record if part in stage.trained else owners[part].card.provenance[part] for part in parts
        }
        states = {part: pipeline.parts[part].state_dict() for part in parts}
        model = save_model(
            folder,
            pipeline.architecture,
            states,
            camera,
            provenance,
            None if mean_pose is None else mean_pose.tolist(),
        )
        (folder / RESUME_FILE).unlink(missing_ok=True)
        return model

    def _assemble(self, name: StageName, recipe: Recipe, owners: dict[PartName, ModelFolder]) -> Pipeline:
        """The earlier stages' parts, and the one to train."""
        model, part = self.config.model, STAGES[name].needs(self.config.model).trains
        networks: dict[PartName, nn.Module] = {key: owner.network(key) for key, owner in owners.items()}
        if part not in networks:
            networks[part] = build_network(model.parts[part].network, model.parts[part].settings)
            # The heatmap network lives on inside the pose network.
            if not isinstance(networks[part], MeanPose):
                initialise(
                    networks[part], part, recipe, networks.pop("heatmap") if "heatmap" in owners else None
                )
        architecture: Architecture = model.model_copy(
            update={"parts": {key: model.parts[key] for key in networks}}
        )
        return Pipeline(architecture, networks).channels_last()


def _git_commit() -> str | None:
    """Of this package, when it runs from a checkout."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
