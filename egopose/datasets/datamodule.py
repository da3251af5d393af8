"""The DataModule of every stage and every data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule
from torch.utils.data import ConcatDataset, DataLoader, Sampler

from egopose.datasets.augmentation import Augmentation
from egopose.datasets.cache import CachedFrames, FrameCache, TrainingSize
from egopose.datasets.mixture import Mixture
from egopose.datasets.reader import Index, Reader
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
    ) -> None:
        """`batch_size` is that of one optimiser step, over all processes and accumulated batches."""
        super().__init__()
        self.batch_size, self.workers = batch_size, workers

        def cached(source: Source, split: Split, limit: int | None = None) -> CachedFrames:
            frames = FrameCache(cache, source.reader).fill(source.index(split).thinned(limit), size)
            say(f"{source.reader.name} {split}: {frames.index.summary()}")
            if split == "train" and not len(frames):
                raise EgoposeError(f"No training frame at {source.reader.root} can be read; download it again.")
            return frames

        shares = [source.share for source in sources]
        self.training = Mixture([cached(source, "train") for source in sources], shares, augmentation, seed)
        limit = max(1, validation_frames // len(sources))
        self.validation: ConcatDataset[Sample] = ConcatDataset([cached(source, "val", limit) for source in sources])  # type: ignore[misc]

    def mean_pose(self) -> np.ndarray | None:
        """Over the training frames that have joints."""
        frames = [frame for source in self.training.sources for frame in source.index.frames]
        poses = [f.joints for f in frames if f.joints is not None]
        poses += [f.body.joints - f.body.joints[0] for f in frames if f.body]
        return np.array(poses, np.float64).mean(0) if poses else None

    def train_dataloader(self) -> DataLoader[Sample]:
        return DataLoader(self.training, self._device_batch(), sampler=_Draws(self), drop_last=True, **self._loading())

    def val_dataloader(self) -> DataLoader[Sample]:
        assert self.trainer is not None
        # Shuffled, so that the pictured first frames come from several sequences.
        order = np.random.default_rng(0).permutation(len(self.validation)).tolist()
        mine = order[self.trainer.global_rank :: self.trainer.world_size] or order  # or it would hang
        return DataLoader(self.validation, self._device_batch(), sampler=mine, **self._loading())

    def _device_batch(self) -> int:
        assert self.trainer is not None
        pieces = self.trainer.world_size * self.trainer.accumulate_grad_batches
        if self.batch_size % pieces:
            raise EgoposeError(
                f"A batch_size of {self.batch_size} does not split over {pieces} devices × accumulated batches; "
                "make it a multiple."
            )
        return self.batch_size // pieces

    def _loading(self) -> dict[str, Any]:
        return {"collate_fn": Batch.collate, "num_workers": self.workers}


class _Draws(Sampler[int]):
    """This process's draws from the current step on, so that a resumed run sees what an unbroken one would."""

    def __init__(self, data: FramesDataModule) -> None:
        self.data = data

    def __iter__(self) -> Iterator[int]:
        trainer = self.data.trainer
        assert trainer is not None
        return count(trainer.global_step * self.data.batch_size + trainer.global_rank, trainer.world_size)
