"""Training a stage and all that it needs.

A run's folder is named by a hash of everything that decides its training. So running a command again
resumes or reuses, a changed setting makes a new folder, and experiments share the stages they agree on.
"""

import hashlib
import json
from typing import Any

import numpy as np

from egopose.datasets.cache import FrameCache
from egopose.datasets.datamodule import Source
from egopose.datasets.interactee import InteracteeReader
from egopose.datasets.reader import Reader
from egopose.datasets.registry import open_dataset
from egopose.errors import EgoposeError, choose
from egopose.geometry.camera import Camera
from egopose.io.calibration import StoredCamera
from egopose.io.files import one_at_a_time
from egopose.models.folder import CARD, ModelFolder
from egopose.networks.baselines import MeanPose
from egopose.networks.registry import build_unfilled
from egopose.terminal import say
from egopose.training.config import DataConfig, StageName, TrainConfig
from egopose.training.fitting import require_devices
from egopose.training.initial_weights import require_suitable, starting_part
from egopose.training.run import Run
from egopose.training.stages import STAGES


def train(config: TrainConfig, camera: Camera | None = None) -> ModelFolder:
    """Train `config.stage`, and first whichever of its prerequisites no earlier run has.

    The model assumes `camera` for frames that come without one; by default, that of its data.
    """
    return _Planner(config, camera).train_requested()


class _Planner:
    def __init__(self, config: TrainConfig, camera: Camera | None) -> None:
        self.config, self.camera = config, camera
        self._readers: dict[str, Reader[Any]] = {}
        self._data_records: dict[tuple[int, tuple[str, ...]], dict[str, Any]] = {}
        self._done: dict[StageName, ModelFolder] = {}

    def train_requested(self) -> ModelFolder:
        name = self.config.stage.name
        if name == "all":
            name = "finetune" if self.config.recipes["finetune"].steps else "pose"
        order = self._in_order(name)
        require_devices(self.config.trainer)
        # Mistakes in late stages show now, not after hours of training.
        for stage in order:
            self._check(stage)
        with one_at_a_time(self.config.cache):
            for source in (source for stage in order for source in self._sources(stage)):
                source.index("train"), source.index("val")
                self._data_record(source)
        for stage in order:
            self._done[stage] = self._run(stage, needed_by=None if self.config.stage.name in (stage, "all") else name)
        return self._done[name]

    def _in_order(self, name: StageName) -> list[StageName]:
        earlier = [stage for before in self._prerequisites(name) for stage in self._in_order(before)]
        return list(dict.fromkeys([*earlier, name]))

    def _prerequisites(self, name: StageName) -> list[StageName]:
        """The heatmap stage only gives first weights, which `start` would replace."""
        stages = STAGES[name].needs(self.config.model).after
        return [stage for stage in stages if not (stage == "heatmap" and self.config.recipes[name].start)]

    def _check(self, name: StageName) -> None:
        model, recipe = self.config.model, self.config.recipes[name]
        part = STAGES[name].needs(model).trains
        if part not in model.parts:
            raise EgoposeError(f"model={model.name} has no {part} part; its parts are {', '.join(model.parts)}.")
        network = build_unfilled(model.parts[part].network, model.parts[part].settings)
        if part == "pose" and "heatmap" in model.parts and not hasattr(network, "heatmap"):
            raise EgoposeError("The pose network has no heatmap submodule to pre-train; pass ~model.parts.heatmap.")
        if not recipe.steps and not isinstance(network, MeanPose):
            raise EgoposeError(f"recipes.{name}.steps is 0; raise it to train this stage.")
        if recipe.start and name == "finetune":
            raise EgoposeError("finetune goes on from the pose stage; to tune a model, give recipes.pose.start.")
        if recipe.image_side and not model.parts[part].image_size:
            raise EgoposeError(f"recipes.{name}.image_side: the {part} network takes no image; leave it out.")
        if recipe.start:
            require_suitable(ModelFolder.open(recipe.start), part, model.parts[part], f"recipes.{name}.start")

    def _reader(self, data: DataConfig) -> Reader[Any]:
        key = data.model_dump_json()
        if key not in self._readers:
            self._readers[key] = open_dataset(data.name, data.root, data.options)
        return self._readers[key]

    def _sources(self, name: StageName) -> list[Source]:
        labels, mix = STAGES[name].needs(self.config.model).labels, self.config.recipes[name].mix
        known = {self.config.data.name: self.config.data} | self.config.sources
        shares, data = mix or {self.config.data.name: 1}, self.config.data
        used = known[data.name]
        if data.name in shares and (used.root, used.options) != (data.root, used.options | data.options):
            raise EgoposeError(
                f"sources.{data.name} takes the place of data in this run, and has another root or other options; "
                "give it the same."
            )
        sources = [Source(self._reader(choose(known, key, "source")), share, labels) for key, share in shares.items()]
        for reader in (source.reader for source in sources):
            if isinstance(reader, InteracteeReader) != (name == "interactee"):
                raise EgoposeError(f"Stage {name} cannot train on {reader.name}; choose other data, or another stage.")
            if isinstance(reader, InteracteeReader):
                wanted = self.config.model.parts["interactee"].settings.get("body_model")
                if reader.body_model != wanted:
                    raise EgoposeError(f"The model learns {wanted}, and {reader.name} has fits of {reader.body_model}.")
        if self.config.model.fit != "lens" and len({type(source.reader.camera) for source in sources}) > 1:
            raise EgoposeError(f"recipes.{name}.mix has two kinds of lens, which only model.fit=lens can batch.")
        return sources

    def _data_record(self, source: Source) -> dict[str, Any]:
        """What a source holds, by content and not by place."""
        key = id(source.reader), source.labels
        if key not in self._data_records:
            frames, cache = source.index("train").frames, FrameCache(self.config.cache, source.reader)
            digest = hashlib.sha256(repr(cache.decoding_settings()).encode())
            for frame, content in zip(frames, cache.content_digests(frames), strict=True):
                joints = frame.body.joints if frame.body else frame.joints
                labels = (label for label in (joints, frame.body_height, frame.floor) if label is not None)
                digest.update(content + b"".join(np.asarray(label).tobytes() for label in labels))
            self._data_records[key] = {"frames": len(frames), "sha256": digest.hexdigest()}
        return self._data_records[key] | {"share": source.share}

    def _run(self, name: StageName, needed_by: StageName | None) -> ModelFolder:
        config, needs = self.config, STAGES[name].needs(self.config.model)
        recipe = config.recipes[name]
        recipe = recipe.model_copy(update={"steps": min(recipe.steps, config.trainer.max_steps or recipe.steps)})
        earlier = [self._done[before] for before in self._prerequisites(name)]
        # By the mix's own names, since two sources may be data sets of one kind.
        data = dict(zip(recipe.mix or [config.data.name], map(self._data_record, self._sources(name)), strict=True))
        start = ModelFolder.open(recipe.start) if recipe.start else None
        camera = self.camera or self._reader(config.data).camera
        # Without defaults, so that a new setting leaves earlier runs valid.
        identity = {
            "part": config.model.parts[needs.trains].model_dump(mode="json", exclude_defaults=True),
            "framing": (config.model.fit, config.model.ignore_affine, config.model.lens),
            "scene_input": config.model.scene_input if needs.trains == "pose" else None,
            "camera": StoredCamera.of(camera).model_dump(exclude={"max_angle"}),
            "recipe": recipe.model_dump(mode="json", exclude={"start", "mix"}, exclude_defaults=True),
            "start": start and start.card.checksums[starting_part(start, needs.trains)],
            "earlier": [model.card.checksums for model in earlier],
            "data": data,
            "seed": config.seed,
            "precision": config.trainer.precision,
        } | config.model.model_dump(include={"fovea"}, exclude_defaults=True)
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
        folder = config.checkpoints / f"{config.model.name}-{name}-{digest}"
        if (folder / CARD).exists():
            model = ModelFolder.open(folder)
            if not all(map(model.is_whole, model.card.checksums)):
                raise EgoposeError(f"{folder} has damaged weights; restore it, or delete it to train {name} again.")
            say(f"Stage {name} is already trained with these settings: {folder}")
            return model
        reason = f"Stage {needed_by} needs {name}, which is not trained yet. " if needed_by else ""
        say(f"{reason}Training {name} into {folder}")
        run = Run(name, config, recipe, self._sources(name), camera, earlier)
        return run.train_into(folder, data)
