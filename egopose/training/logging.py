"""Where losses and pictures go: CSV and PNG files in the run's folder, and Weights & Biases."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import requests
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import CSVLogger, Logger, WandbLogger
from pytorch_lightning.utilities import rank_zero_only

from egopose.io.images import Rgb, write_image
from egopose.terminal import say
from egopose.training.config import LoggerConfig
from egopose.viz.layout import tile

PICTURED_FRAMES = 6


def is_first_process() -> bool:
    """Until there is a Trainer, Lightning takes the first process of every node for the first of all."""
    return os.environ.get("NODE_RANK", "0") == "0" and rank_zero_only.rank == 0  # type: ignore[attr-defined]


def wandb_mode() -> str:
    """Online only for a user who has logged in, so that there is never a prompt."""
    host = os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")
    logged_in = os.environ.get("WANDB_API_KEY") or requests.utils.get_netrc_auth(host)
    return os.environ.get("WANDB_MODE") or ("online" if logged_in else "offline")


def build_loggers(folder: Path, settings: LoggerConfig, config: dict[str, Any]) -> list[Logger]:
    loggers: list[Logger] = [CSVLogger(folder, name="logs")]
    if settings.wandb:
        import wandb  # slow to import

        mode = wandb_mode()
        quiet = wandb.Settings(silent=mode != "online", console="off")
        options = {"project": settings.project, "entity": settings.entity, "config": config, "settings": quiet}
        # W&B's helper process outlives a run, and stays in the directory where it started.
        logger = WandbLogger(folder.name, folder.absolute(), mode=mode, group=folder.name, **options)  # type: ignore[arg-type]
        logger._wandb_init.pop("anonymous", None)  # Lightning passes it, and W&B warns that it is gone
        loggers.append(logger)
    return loggers


def close_loggers(loggers: list[Logger], failed: bool) -> None:
    """The next stage must start a W&B run of its own."""
    for logger in loggers:
        if isinstance(logger, WandbLogger) and is_first_process():
            logger.experiment.finish(exit_code=int(failed))


class Report(Callback):
    """Saves pictures of the first validation frames, and prints each validation's metrics."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if batch_idx or not trainer.is_global_zero:
            return
        draw: Callable[[int], list[Rgb]] = outputs
        picture = tile([draw(frame) for frame in range(min(len(batch.image), PICTURED_FRAMES))], 192)
        write_image(self.folder / "pictures" / f"step-{trainer.global_step:06d}.png", picture)
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                logger.log_image("val/pictures", [picture], step=trainer.global_step)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            metrics = ", ".join(f"{name} {value:.4g}" for name, value in validation_metrics(trainer).items())
            say(f"  step {trainer.global_step:,} of {trainer.max_steps:,}: {metrics}")


def validation_metrics(trainer: Trainer) -> dict[str, float]:
    logged = trainer.callback_metrics.items()
    return {
        name.removeprefix("val/"): float(value)
        for name, value in logged
        if name.startswith("val/") and value.isfinite()
    }
