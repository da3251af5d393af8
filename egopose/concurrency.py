"""Work on other threads, so that decoding overlaps with the networks, and in other processes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import joblib


def prefetched[T, R](work: Callable[[T], R], items: Iterable[T], ahead: int = 2) -> Iterator[R]:
    """`map`, in order, on threads. Unlike an executor's own, it holds only `ahead` results at a time."""
    with ThreadPoolExecutor(min(ahead, joblib.cpu_count())) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_ahead[T](items: Iterable[T], ahead: int) -> Iterator[T]:
    """For items that take time to come, one after another. None of them may be None."""
    coming = iter(items)
    with ThreadPoolExecutor(1) as thread:
        pending = deque(thread.submit(next, coming, None) for _ in range(ahead))
        while (item := pending.popleft().result()) is not None:
            pending.append(thread.submit(next, coming, None))
            yield item


def in_processes[T, R](work: Callable[[T], R], items: Iterable[T], processes: int) -> Iterator[R]:
    """`map`, in the order in which results come. With one process, it is this one."""
    if processes == 1:
        return map(work, items)
    task, folder = joblib.delayed(_within), Path.cwd()
    return joblib.Parallel(processes, return_as="generator_unordered")(task(folder, work, item) for item in items)


def _within[T, R](folder: Path, work: Callable[[T], R], item: T) -> R:
    """A worker that joblib reuses is still where it started, and would read another folder's files."""
    with chdir(folder):
        return work(item)
