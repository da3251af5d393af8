"""Reading ahead, so that decoding overlaps with the networks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def prefetched[T, R](work: Callable[[T], R], items: Iterable[T], ahead: int = 2) -> Iterator[R]:
    """`map`, in order, on threads. Unlike an executor's own, it holds only `ahead` results at a time."""
    with ThreadPoolExecutor(ahead) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
