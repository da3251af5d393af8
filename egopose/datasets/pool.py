"""Training faster than samples arrive, by drawing each several times from the latest ones, kept on the device."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count, islice

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from egopose.datasets.sample import Batch
from egopose.io.records import Record

# The share of the pool that is filled before the first step.
_HEAD_START = 1 / 16


class Pool(Record):
    frames: PositiveInt
    """How many each device keeps."""
    reuse: PositiveInt | None
    """How often a frame is trained on, on average. With None, training never waits, and so no two runs are alike."""

    def batches(
        self, load: Callable[[int], Iterator[Batch]], size: int, first: int, seed: tuple[int, int]
    ) -> Iterator[Batch]:
        """From batch `first` on; with `reuse`, as an unbroken run has them. `load(n)` starts at fresh batch n."""
        slots = max(1, self.frames // size)

        def wanted(batch: int) -> int:
            return 1 + int(slots * _HEAD_START) + (batch // self.reuse if self.reuse else 0)

        loaded = max(0, wanted(first) - slots)
        # At most one batch arrives for each step, so a resumed run starts past those it has seen.
        fresh = load(loaded if self.reuse else first + wanted(0) * bool(first))
        kept = (arrived := next(fresh)).map(lambda values: values.new_empty(slots * size, *values.shape[1:]))
        fresh = chain([arrived], fresh)
        early = _as_they_arrive(fresh)
        for batch in count(first):
            due = islice(fresh, max(0, wanted(batch) - loaded))
            for arrived in chain(due, () if self.reuse else filter(None, islice(early, 1))):
                kept = _store(arrived, kept, loaded % slots * size)
                loaded += 1
            yield _take(kept, np.random.default_rng([*seed, batch]).integers(min(loaded, slots) * size, size=size))


def _as_they_arrive(batches: Iterator[Batch]) -> Iterator[Batch | None]:
    """None while the next is not ready."""
    thread = ThreadPoolExecutor(1)
    while True:
        coming = thread.submit(next, batches)
        while not coming.done():
            yield None
        yield coming.result()


def _store(batch: Batch, kept: Batch, start: int) -> Batch:
    arrivals = iter(batch.tensors())

    def write(room: Tensor) -> Tensor:
        new = next(arrivals)
        if new[0].numel() > room[0].numel():  # a map that no sample had so far is one pixel large
            room = room.expand(-1, *new.shape[1:]).contiguous()
        room[start : start + len(new)] = new
        return room

    return kept.map(write)


def _take(kept: Batch, places: np.ndarray) -> Batch:
    index = torch.from_numpy(places).to(kept.image.device)
    return kept.map(lambda values: values[index])
