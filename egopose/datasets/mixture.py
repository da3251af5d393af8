"""An endless stream of samples from several data sets, in which draw n depends only on n and the seed."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from torch.utils.data import Dataset

from egopose.datasets.augmentation import Augmentation
from egopose.datasets.cache import CachedFrames
from egopose.datasets.sample import Sample


class Mixture(Dataset[Sample]):
    """Of every `sum(shares)` draws, each source gives exactly its share, whatever its size."""

    def __init__(
        self, sources: Sequence[CachedFrames], shares: Sequence[int], augmentation: Augmentation, seed: int
    ) -> None:
        self.sources, self.shares, self.augmentation, self.seed = sources, shares, augmentation, seed
        slots = [(source, turn) for source, share in enumerate(shares) for turn in range(share)]
        self.round = sorted(slots, key=lambda slot: (slot[1] + 0.5) / shares[slot[0]])

    def locate(self, draw: int) -> tuple[int, int]:
        """The source and the frame. A source shows all its frames before it repeats one."""
        rounds, slot = divmod(draw, len(self.round))
        source, turn = self.round[slot]
        size = len(self.sources[source])
        epoch, place = divmod(rounds * self.shares[source] + turn, size)
        return source, int(_order(self.seed, source, epoch, size)[place])

    def __getitem__(self, draw: int) -> Sample:
        source, frame = self.locate(draw)
        return self.augmentation(self.sources[source][frame], np.random.default_rng([self.seed, draw]))


@lru_cache(16)
def _order(seed: int, source: int, epoch: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, source, epoch, size]).permutation(size)
