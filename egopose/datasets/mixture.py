"""An endless stream of samples from several data sets, in which draw n depends only on n and the seed."""

from collections.abc import Sequence, Sized
from functools import lru_cache
from typing import Protocol

import numpy as np
from torch.utils.data import Dataset

from egopose.datasets.reader import Index
from egopose.datasets.sample import Sample


class Frames(Protocol):
    """Without a length, they never run out."""

    index: Index

    def __getitem__(self, place: int) -> Sample: ...


class Mixture(Dataset[Sample]):
    """Of every `sum(shares)` draws, each source gives exactly its share, whatever its size."""

    def __init__(self, sources: Sequence[Frames], shares: Sequence[int], seed: int) -> None:
        self.sources, self.shares, self.seed = sources, shares, seed
        slots = [(source, turn) for source, share in enumerate(shares) for turn in range(share)]
        self.round = sorted(slots, key=lambda slot: (slot[1] + 0.5) / shares[slot[0]])

    def locate(self, draw: int) -> tuple[int, int]:
        """The source and the frame. A source shows all its frames before it repeats one."""
        rounds, slot = divmod(draw, len(self.round))
        source, turn = self.round[slot]
        frames, place = self.sources[source], rounds * self.shares[source] + turn
        if not isinstance(frames, Sized):
            return source, place
        epoch, place = divmod(place, len(frames))
        return source, int(_order(self.seed, source, epoch, len(frames))[place])

    def __getitem__(self, draw: int) -> Sample:
        source, frame = self.locate(draw)
        return self.sources[source][frame]


@lru_cache(16)
def _order(seed: int, source: int, epoch: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, source, epoch, size]).permutation(size)
