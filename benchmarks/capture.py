"""How well each capture recipe recovers the truth: `python -m benchmarks.capture RECIPE [SEED…]`."""

import sys
import tempfile
import time
from contextlib import chdir, redirect_stdout

from egopose.cli.app import app
from egopose.errors import EgoposeError
from tests.capture import recoveries


def measure(recipe: str, seed: int) -> dict[str, float]:
    timing = {}

    def run(*arguments: str) -> None:
        start = time.perf_counter()
        with redirect_stdout(sys.stderr):
            app(list(arguments), standalone_mode=False)
        timing["seconds"] = time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return getattr(recoveries, recipe)(run, seed) | timing


if __name__ == "__main__":
    for seed in map(int, sys.argv[2:] or range(11, 16)):
        try:
            print(seed, *(f"{name} {value:.3g};" for name, value in measure(sys.argv[1], seed).items()))
        except EgoposeError as error:
            print(seed, "refused:", error)
