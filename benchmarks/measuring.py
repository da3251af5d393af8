"""Timing, and a fresh process for each case, so that peak memory is the case's own."""

import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module
from multiprocessing import get_context
from typing import Any

import psutil

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Measure:
    seconds: float
    """The median of one call."""
    items: int = 1
    p99: float | None = None
    peak_bytes: int | None = None
    flops: float | None = None
    note: str = ""


def timed(work: Callable[[], object], repeats: int, items: int = 1, warm_up: int = 1) -> Measure:
    times = []
    for _ in range(warm_up + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    times = times[warm_up:]
    return Measure(statistics.median(times), items, statistics.quantiles(times, n=100)[-1] if repeats >= 100 else None)


def isolated(case: Callable[..., Measure], *arguments: Any) -> Measure:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_memory, case, arguments).result()


def call_by_name(module: str, name: str, *arguments: object) -> Measure:
    """Imports in the child, so that the parent stays small and counts in no case's peak."""
    return getattr(import_module(f"benchmarks.{module}"), name)(*arguments) or Measure(0)


def command(arguments: Sequence[object], repeats: int = 1, items: int = 1, warm_up: int = 0) -> Measure:
    """`egopose …`, from start to exit."""
    return isolated(_run_command, [str(argument) for argument in arguments], repeats, items, warm_up)


def _run_command(arguments: list[str], repeats: int, items: int, warm_up: int) -> Measure:
    line = [sys.executable, "-m", "egopose", *arguments]
    measure = timed(lambda: subprocess.run(line, check=True, capture_output=True), repeats, items, warm_up)
    return replace(measure, peak_bytes=resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * _RSS_UNIT)


def _with_memory(case: Callable[..., Measure], arguments: tuple[Any, ...]) -> Measure:
    measure = case(*arguments)
    return replace(
        measure, peak_bytes=measure.peak_bytes or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT
    )


def warn_if_busy() -> None:
    if (load := psutil.cpu_percent(1)) > 20:
        print(f"The machine is {load:.0f}% busy, so these times will be too long.", file=sys.stderr)
