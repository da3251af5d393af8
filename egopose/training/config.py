"""Hydra composes the configuration; from here on it is typed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import InterpolationResolutionError, OmegaConfBaseException
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from egopose.datasets.augmentation import Augmentation
from egopose.datasets.pool import Pool
from egopose.errors import EgoposeError
from egopose.io.records import Record, validate
from egopose.models.card import Architecture
from egopose.training.overrides import choices_among, for_hydra, quoted, with_home_expanded

CONFIGS = Path(__file__).parents[1] / "configs"

StageName = Literal["depth", "segmentation", "inpainting", "direct_depth", "heatmap", "pose", "finetune", "interactee"]


class Optimiser(Record):
    name: Literal["adam", "adamw", "adadelta", "sgd", "muon"]
    lr: PositiveFloat
    weight_decay: NonNegativeFloat = 0.0
    momentum: NonNegativeFloat = 0.0
    lr_by_prefix: dict[str, NonNegativeFloat] | None = None
    """Other rates for parameters whose names start so, with / for each dot. The longest prefix wins; 0 freezes."""
    schedule: Literal["constant", "warm", "cosine", "step", "poly"] = "constant"

    @model_validator(mode="after")
    def _momentum_is_used(self) -> Self:
        if self.momentum and self.name != "sgd":
            raise ValueError(f"only sgd takes a momentum; set it to 0 for {self.name}")
        return self


class Recipe(Record):
    steps: int = Field(ge=0)
    minutes: PositiveFloat | None = None
    """Ends the stage by then at the latest. The schedule follows the clock whenever that is ahead of the steps."""
    batch_size: PositiveInt
    optimizer: Optimiser
    loss: dict[str, NonNegativeFloat]
    augment: Augmentation
    pool: Pool | None = None
    """For a GPU that is faster than the samples arrive."""
    mix: dict[str, PositiveInt] | None = None
    """Shares of data sets in `sources`; None trains on `data` alone."""
    start: Path | None = None
    """A model folder whose part gives the first weights."""
    imagenet: bool = False
    scene_from: Literal["labels", "prediction"] = "labels"
    scene_share: float = Field(0.0, ge=0, le=1)
    """Of frames for which a network that estimates its own scene is given the true one instead."""
    height_share: float = Field(0.0, ge=0, le=1)
    """Of frames for which the network is told the wearer's height."""
    image_side: PositiveInt | None = None
    """Train on smaller images than the model's own, which is faster; a later stage restores the size."""
    tag: str = ""
    """Any other text makes a new run of this stage, as after a change to the code."""


class DataConfig(Record):
    name: str
    root: Path
    options: dict[str, Any] = Field(default_factory=dict)


class TrainerConfig(Record):
    accelerator: Literal["auto", "cpu", "cuda", "gpu"]
    devices: PositiveInt | list[int] | Literal["auto"]
    num_nodes: PositiveInt
    precision: Literal["auto", "32", 32, "32-true", "bf16-mixed", "16-mixed"]
    compile: bool
    cuda_graphs: bool
    accumulate_grad_batches: PositiveInt
    max_steps: PositiveInt | None
    workers: int | None = Field(ge=0)
    prefetch: PositiveInt
    validations: PositiveInt
    validation_frames: PositiveInt
    checkpoint_minutes: PositiveFloat


class LoggerConfig(Record):
    wandb: bool
    project: str
    entity: str | None


class StageConfig(Record):
    name: StageName | Literal["all"]


class TrainConfig(Record):
    stage: StageConfig
    model: Architecture
    recipes: dict[StageName, Recipe]
    data: DataConfig
    sources: dict[str, DataConfig] = Field(default_factory=dict)
    trainer: TrainerConfig
    logger: LoggerConfig
    seed: int = Field(ge=0, lt=2**32)
    data_root: Path
    cache: Path
    checkpoints: Path


def _required() -> NoReturn:
    raise InterpolationResolutionError("This experiment needs a value for $FULL_KEY")


# An experiment's ??? would give way to the default that it is merged over.
OmegaConf.register_new_resolver("required", _required, replace=True)


def compose_config(overrides: Sequence[str]) -> TrainConfig:
    """A `configs` folder in the working directory adds to the built-in choices."""
    local = Path("configs").resolve()
    address = quoted(f"file://{local.as_posix()}")
    search = [f"hydra.searchpath=[{address}]"] if local.is_dir() and local != CONFIGS.resolve() else []
    try:
        with initialize_config_dir(str(CONFIGS), version_base="1.3"):
            chosen = OmegaConf.to_container(compose("train", [*choices_among(overrides), *search]))
            content = OmegaConf.to_container(
                compose("train", [*for_hydra(overrides, chosen), *search]), resolve=True, throw_on_missing=True
            )
    except (HydraException, OmegaConfBaseException) as error:
        raise EgoposeError(_one_line(error)) from None
    return validate(TrainConfig, with_home_expanded(content), "The configuration is wrong at")


def _one_line(error: Exception) -> str:
    cause, *rest = [line.strip().rstrip(".") for line in str(error).split("Config search path")[0].splitlines() if line]
    if rest and rest[0].startswith("Available options"):
        return f"{cause}; choose from {', '.join(rest[1:])}."
    return f"{cause}; overrides are key=value, and `egopose train --show-config` lists the keys."
