"""What all stages share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.callbacks import Timer
from torch import Tensor, nn
from torchmetrics import MeanMetric

from egopose.datasets.sample import Batch, Label
from egopose.errors import EgoposeError
from egopose.geometry.camera import Size
from egopose.io.images import Rgb
from egopose.models.card import Architecture, PartName
from egopose.models.pipeline import Pipeline
from egopose.training.config import Recipe, StageName
from egopose.training.optimisation import build_optimiser, learning_rates


@dataclass(frozen=True)
class Needs:
    """What a stage asks for, known before any network is built."""

    trains: PartName
    labels: tuple[Label, ...]
    after: tuple[StageName, ...] = ()
    """Stages whose parts it takes over. Where two have a part of one name, the later one's is used."""


@dataclass(frozen=True)
class Validation:
    metrics: Mapping[str, Tensor]
    """A value for each frame, NaN where it has none."""
    draw: Callable[[int], list[Rgb]]
    """The pictures of one frame of the batch."""


def divergence(what: str, step: int) -> EgoposeError:
    return EgoposeError(
        f"{what} at step {step}, and the last good checkpoint is kept; "
        "lower the learning rate, or set trainer.precision=32."
    )


class Stage(LightningModule):
    metric_names: ClassVar[tuple[str, ...]]
    also_tunes: ClassVar[tuple[PartName, ...]] = ()

    def __init__(self, pipeline: Pipeline, recipe: Recipe) -> None:
        super().__init__()
        self.pipeline, self.recipe = pipeline, recipe
        self.trained = (self.needs(pipeline.architecture).trains, *self.also_tunes)
        self.metrics = nn.ModuleDict({name: MeanMetric(nan_strategy="ignore") for name in self.metric_names})
        self._unchecked_losses: list[Tensor] = []
        rates = learning_rates(pipeline.parts, recipe.optimizer)
        for name, parameter in pipeline.parts.named_parameters():
            if name.partition(".")[0] not in self.trained or rates[name] == 0:
                parameter.requires_grad_(False)
        self.train()

    @staticmethod
    def needs(architecture: Architecture) -> Needs:
        raise NotImplementedError

    def depth_size(self) -> Size:
        """The size at which this stage wants its depth labels."""
        width, height = self.image_size()
        return width // 2, height // 2

    def image_size(self) -> Size:
        return max(spec.image_size for spec in self.pipeline.architecture.parts.values() if spec.image_size)

    def losses(self, batch: Batch) -> Mapping[str, Tensor]:
        raise NotImplementedError

    def validate(self, batch: Batch) -> Validation:
        raise NotImplementedError

    def train(self, mode: bool = True) -> Stage:
        """Frozen modules keep their batch statistics too."""
        super().train(mode)
        for module in self.pipeline.modules():
            parameters = list(module.parameters())
            if parameters and not any(parameter.requires_grad for parameter in parameters):
                module.training = False
        return self

    def weighted_loss(self, terms: Mapping[str, Tensor]) -> Tensor:
        weights = {name: weight for name, weight in self.recipe.loss.items() if weight}
        if unknown := set(weights) - set(terms):
            raise EgoposeError(f"The loss has no term {min(unknown)!r} with this model; it has {', '.join(terms)}.")
        return torch.stack([weight * terms[name] for name, weight in weights.items()]).sum()

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        terms = self.losses(batch)
        loss = self.weighted_loss(terms)
        self._unchecked_losses.append(loss.detach())
        self.log_dict({f"train/{name}": value for name, value in terms.items()})
        self.log("train/loss", loss, prog_bar=True)
        return loss

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        """Reading the loss waits for the GPU, so it comes after all the step's work is launched."""
        super().optimizer_step(*arguments, **options)
        loss, self._unchecked_losses = torch.stack(self._unchecked_losses).sum(), []
        if not loss.isfinite():
            raise divergence(f"The loss became {loss.item()}", self.global_step)

    def on_validation_start(self) -> None:
        self.require_finite_weights()

    def require_finite_weights(self) -> None:
        """A step can ruin the weights while its own loss is still finite."""
        if not all(tensor.sum().isfinite() for tensor in self.pipeline.state_dict().values()):
            raise divergence("The weights stopped being finite", self.global_step)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.require_finite_weights()

    def validation_step(self, batch: Batch, batch_index: int) -> Any:
        validation = self.validate(batch)
        for name in (name for name in self.metrics if name in validation.metrics):
            metric = self.metrics[name]
            metric.update(validation.metrics[name])  # type: ignore[operator]
            self.log(f"val/{name}", metric, batch_size=len(batch.image))  # type: ignore[arg-type]
        return validation.draw

    def configure_optimizers(self) -> Any:
        optimiser, schedule = build_optimiser(
            self.pipeline.parts, self.recipe.optimizer, self.recipe.steps, self._time_spent
        )
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _time_spent(self) -> float:
        """By the first process's clock, since all must use one learning rate."""
        if not self.recipe.minutes:
            return 0.0
        timer = next(each for each in self.trainer.callbacks if isinstance(each, Timer))  # type: ignore[attr-defined]
        return self.trainer.strategy.broadcast(timer.time_elapsed() / 60 / self.recipe.minutes)
