"""Lightning's Trainer, set up to resume, log and stay quiet."""

import io
import logging
import os
import sys
import warnings
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile, ZipFile

import joblib
import torch
from pytorch_lightning import Callback, LightningDataModule, Trainer
from pytorch_lightning.callbacks import LearningRateMonitor, ModelCheckpoint, RichProgressBar
from pytorch_lightning.plugins import TorchCheckpointIO
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException
from timm.layers import convert_sync_batchnorm

from egopose.datasets.sample import Batch
from egopose.devices import has_cuda
from egopose.errors import EgoposeError
from egopose.io.files import write_bytes
from egopose.memory import keep_freed_memory
from egopose.networks.rewrites import apply_rewrites
from egopose.terminal import console, say
from egopose.training.config import TrainConfig, TrainerConfig
from egopose.training.cpu import has_bfloat16, sound_convolutions
from egopose.training.cuda_graphs import ReplaySteps, replayed_augmentation
from egopose.training.logging import Report, build_loggers, close_loggers, is_first_process, validation_metrics
from egopose.training.stages.base import Stage

RESUME_FILE = "last.ckpt"


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        # Through memory, since PyTorch's writer would hide a full disk behind an error of its own.
        torch.save(checkpoint, content := io.BytesIO())
        write_bytes(Path(path), content.getvalue())

    def load_checkpoint(self, path: Any, *arguments: Any, **options: Any) -> dict[str, Any]:
        try:
            with ZipFile(path) as archive:  # PyTorch does not check the sums that it writes
                if archive.testzip() is None:
                    return super().load_checkpoint(path, *arguments, **options)
        except BadZipFile, UnpicklingError, RuntimeError, ValueError, zlib.error:
            pass
        raise EgoposeError(f"{path} is damaged or not egopose's; delete it to start this stage again.")


class _CheckpointBetweenSteps(ModelCheckpoint):
    """Gradients that are half accumulated are not saved, and a resumed run would lack them."""

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if (batch_idx + 1) % trainer.accumulate_grad_batches == 0:
            super().on_train_batch_end(trainer, pl_module, outputs, batch, batch_idx)


class _SeedEachStep(Callback):
    """So that dropout and hints draw the same in a resumed run."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        if batch_idx % trainer.accumulate_grad_batches == 0:
            torch.manual_seed(hash((self.seed, trainer.global_rank, trainer.global_step)) % 2**32)


def require_devices(settings: TrainerConfig) -> None:
    if not _several_processes(settings) and not is_first_process():
        raise EgoposeError(
            "This is a later task of a job that trains on one device, and it would save nothing; "
            "raise trainer.devices or trainer.num_nodes, or start one task."
        )
    if not uses_cuda(settings) and (settings.accelerator in ("cuda", "gpu") or isinstance(settings.devices, list)):
        raise EgoposeError(
            "trainer.accelerator or the list in trainer.devices asks for a CUDA GPU, and none is in use; "
            "leave them out, or check the driver."
        )


def uses_cuda(settings: TrainerConfig) -> bool:
    return settings.accelerator in ("auto", "cuda", "gpu") and has_cuda()


def _several_processes(settings: TrainerConfig) -> bool:
    if settings.devices == "auto":
        devices = torch.cuda.device_count() if uses_cuda(settings) else 1
    else:
        devices = settings.devices if isinstance(settings.devices, int) else len(settings.devices)
    return devices * settings.num_nodes > 1


def choose_precision(settings: TrainerConfig) -> Any:
    if settings.precision != "auto":
        return settings.precision
    if uses_cuda(settings):
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "bf16-mixed" if has_bfloat16() else "32-true"


def choose_workers(settings: TrainerConfig) -> int:
    """On a CPU the network needs every core."""
    if settings.workers is not None:
        return settings.workers
    return min(8, joblib.cpu_count() // torch.cuda.device_count()) if uses_cuda(settings) else 0


def _suits_cuda_graphs(settings: TrainerConfig) -> bool:
    """They write each step's gradients over the last's, so they suit one GPU that accumulates none."""
    return uses_cuda(settings) and settings.accumulate_grad_batches == 1 and not _several_processes(settings)


def _replays(settings: TrainerConfig) -> bool:
    """The compiler makes its own graphs, and float16 needs its loss scaled before the backward pass."""
    wanted = settings.cuda_graphs and not settings.compile
    return wanted and _suits_cuda_graphs(settings) and choose_precision(settings) != "16-mixed"


def compiled(losses: Callable[..., Any], settings: TrainerConfig) -> Callable[..., Any]:
    return torch.compile(losses, dynamic=False, mode="reduce-overhead" if _suits_cuda_graphs(settings) else None)


def fastest_augmentation(apply: Callable[..., Batch], settings: TrainerConfig) -> Callable[..., Batch]:
    if settings.compile and uses_cuda(settings):  # on a CPU, OpenCV does the warping
        return torch.compile(apply, dynamic=False)
    return replayed_augmentation(apply) if _replays(settings) else apply


def accelerated(stage: Stage) -> AbstractContextManager[None]:
    keep_freed_memory()
    apply_rewrites(stage.pipeline.channels_last())
    return sound_convolutions(stage)


def fit(stage: Stage, data: LightningDataModule, folder: Path, config: TrainConfig) -> dict[str, float]:
    """Train to the recipe's end, from the folder's checkpoint if it has one. Gives the final validation."""
    settings, steps = config.trainer, stage.recipe.steps
    interval = -(-steps // settings.validations)
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.WARNING)
    callbacks: list[Callback] = [
        Report(folder),
        _SeedEachStep(config.seed),
        LearningRateMonitor(),
        _CheckpointBetweenSteps(
            folder,
            Path(RESUME_FILE).stem,
            train_time_interval=timedelta(minutes=settings.checkpoint_minutes),
            enable_version_counter=False,
        ),
    ]
    if _replays(settings):
        callbacks.append(ReplaySteps())
    if console.is_terminal:
        callbacks.append(RichProgressBar(refresh_rate=1))
    loggers = build_loggers(folder, config.logger, config.model_dump(mode="json"))
    checkpoint = folder / RESUME_FILE
    if checkpoint.exists():
        say(f"Resuming from {checkpoint}")
    if settings.compile:  # validation is too short to repay a compilation of its own
        stage.losses = compiled(stage.losses, settings)  # type: ignore[method-assign]
    # As under `sbatch -n 4`, which Lightning would refuse even for one process.
    spare_tasks = not _several_processes(settings) and os.environ.get("SLURM_NTASKS", "1") != "1"
    with warnings.catch_warnings(), accelerated(stage):
        if _several_processes(settings) and uses_cuda(settings):  # PyTorch synchronises batch norm only on GPUs
            # Lightning's own conversion would drop the activations that timm keeps in its norms.
            convert_sync_batchnorm(stage.pipeline)
        # Lightning's advice on workers, frozen modules and resuming mid-epoch does not apply here.
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|torchmetrics")
        trainer = Trainer(
            default_root_dir=folder,  # where Lightning keeps, and looks for, a requeued SLURM job's checkpoint
            # Left to itself Lightning would take a Mac's GPU, which lacks the float64 of our cameras.
            accelerator="cuda" if uses_cuda(settings) else settings.accelerator.replace("auto", "cpu"),
            devices=settings.devices,
            num_nodes=settings.num_nodes,
            strategy="ddp_find_unused_parameters_true" if _several_processes(settings) else "auto",
            precision=choose_precision(settings),
            benchmark=True,  # every step has the same shapes, so cuDNN's search pays
            accumulate_grad_batches=settings.accumulate_grad_batches,
            max_steps=steps,
            max_time=timedelta(minutes=stage.recipe.minutes) if stage.recipe.minutes else None,
            val_check_interval=interval * settings.accumulate_grad_batches,
            check_val_every_n_epoch=None,
            num_sanity_val_steps=0,
            log_every_n_steps=min(20, steps),
            use_distributed_sampler=False,
            enable_progress_bar=console.is_terminal,
            enable_model_summary=False,
            logger=loggers,
            callbacks=callbacks,
            plugins=[_AtomicCheckpoints(), *[LightningEnvironment()] * spare_tasks],
        )
        try:
            trainer.fit(
                stage, datamodule=data, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True
            )
            stage.require_finite_weights()
            if steps % interval or not validation_metrics(trainer):
                trainer.validate(stage, datamodule=data, verbose=False)
        except SIGTERMException:  # Lightning would exit as if all were done
            raise KeyboardInterrupt from None
        except torch.OutOfMemoryError:
            raise EgoposeError(
                f"The GPU ran out of memory; raise trainer.accumulate_grad_batches from "
                f"{settings.accumulate_grad_batches}, which keeps the batch size and all that is trained so far."
            ) from None
        finally:
            close_loggers(loggers, failed=sys.exception() is not None)
    return validation_metrics(trainer)
