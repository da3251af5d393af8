"""The DataModule of every stage and every data set."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pytorch_lightning import LightningDataModule
from threadpoolctl import threadpool_limits
from torch.utils.data import ConcatDataset, DataLoader

from egopose.datasets.augmentation import Augmentation
from egopose.datasets.cache import CachedFrames, FrameCache, TrainingSize
from egopose.datasets.mixture import Frames, Mixture
from egopose.datasets.pool import Pool
from egopose.datasets.reader import Index, Reader
from egopose.datasets.readers.synthetic import SyntheticReader
from egopose.datasets.sample import Batch, Label, Sample
from egopose.errors import EgoposeError
from egopose.synthesis.layout import Split
from egopose.terminal import say


@dataclass(frozen=True)
class Source:
    reader: Reader[Any]
    share: int
    labels: tuple[Label, ...]
    """Frames without these are skipped."""

    def index(self, split: Split) -> Index:
        index = self.reader.index(split).having(self.labels)
        if split == "train" and not index.frames:
            raise EgoposeError(
                f"{self.reader.name} at {self.reader.root} has no training frame with {' and '.join(self.labels)} "
                f"({index.summary()}); train this stage on other data."
            )
        return index


class FramesDataModule(LightningDataModule):
    def __init__(
        self,
        sources: Sequence[Source],
        size: TrainingSize,
        cache: Path,
        augmentation: Augmentation,
        batch_size: int,
        validation_frames: int,
        seed: int = 0,
        workers: int = 0,
        prefetch: int = 2,
        pool: Pool | None = None,
        augment: Callable[..., Batch] | None = None,
    ) -> None:
        """`batch_size` is that of one optimiser step, over all processes and accumulated batches.

        `augment` is a faster form of `augmentation.apply`.
        """
        super().__init__()
        self.augmentation, self.batch_size, self.seed = augmentation, batch_size, seed
        self.workers, self.prefetch, self.pool = workers, prefetch, pool
        self._augment = augment or augmentation.apply

        def cached(source: Source, split: Split, limit: int | None = None) -> CachedFrames:
            frames = FrameCache(cache, source.reader).fill(source.index(split).thinned(limit), size)
            say(f"{source.reader.name} {split}: {frames.index.summary()}")
            if split == "train" and not len(frames):
                raise EgoposeError(f"No training frame at {source.reader.root} can be read; download it again.")
            return frames

        def training(source: Source) -> Frames:
            endless = source.reader.endless_frames(size) if isinstance(source.reader, SyntheticReader) else None
            return endless or cached(source, "train")

        self.training = Mixture([training(source) for source in sources], [source.share for source in sources], seed)
        limit = max(1, validation_frames // len(sources))
        self.validation: ConcatDataset[Sample] = ConcatDataset([cached(source, "val", limit) for source in sources])  # type: ignore[misc]

    def mean_pose(self) -> np.ndarray | None:
        """Over the training frames that have joints."""
        frames = [frame for source in self.training.sources for frame in source.index.frames]
        poses = [f.joints for f in frames if f.joints is not None]
        poses += [f.body.joints - f.body.joints[0] for f in frames if f.body]
        return np.array(poses, np.float64).mean(0) if poses else None

    def train_dataloader(self) -> Iterator[Batch]:
        """From the current step on, so that a resumed run sees what an unbroken one would."""
        assert self.trainer is not None
        trainer, size = self.trainer, self._device_batch()
        first = trainer.global_step * trainer.accumulate_grad_batches

        def draws(batch: int) -> range:
            start = (batch * trainer.world_size + trainer.global_rank) * size
            return range(start, start + size)

        def load(start: int) -> Iterator[Batch]:
            loader = DataLoader(
                self.training,
                batch_sampler=(list(draws(batch)) for batch in count(start)),
                collate_fn=Batch.collate,
                num_workers=self.workers,
                prefetch_factor=self.prefetch if self.workers else None,
                worker_init_fn=_yield_to_training,
            )
            return (batch.to(trainer.strategy.root_device) for batch in loader)

        batches = self.pool.batches(load, size, first, (self.seed, trainer.global_rank)) if self.pool else load(first)
        return (
            self._augment(batch, *self.augmentation.draw(batch, self.seed, draws(n).start))
            for n, batch in enumerate(batches, first)
        )

    def val_dataloader(self) -> DataLoader[Sample]:
        assert self.trainer is not None
        # Shuffled, so that the pictured first frames come from several sequences.
        order = np.random.default_rng(0).permutation(len(self.validation)).tolist()
        mine = order[self.trainer.global_rank :: self.trainer.world_size] or order  # or it would hang
        return DataLoader(self.validation, self._device_batch(), sampler=mine, collate_fn=Batch.collate)

    def _device_batch(self) -> int:
        assert self.trainer is not None
        pieces = self.trainer.world_size * self.trainer.accumulate_grad_batches
        if self.batch_size % pieces:
            raise EgoposeError(
                f"A batch_size of {self.batch_size} does not split over {pieces} devices × accumulated batches; "
                "make it a multiple."
            )
        return self.batch_size // pieces


def _yield_to_training(worker: int) -> None:
    """One thread for each worker, and the process that feeds the GPU goes first."""
    cv2.setNumThreads(0)
    threadpool_limits(1)
    if hasattr(os, "nice"):
        os.nice(5)
