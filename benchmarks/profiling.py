"""Where a frame's time goes: `python -m benchmarks.profiling FRAME.jpg [WEIGHTS]`."""

import sys
import time
from collections import Counter
from collections.abc import Callable

import egopose
from egopose.inference import estimator as estimating
from egopose.models.framing import Framer
from egopose.networks.layers import outermost_graphs
from egopose.terminal import show, table

spent: Counter[str] = Counter()


def clocked(name: str, work: Callable) -> Callable:
    def run(*arguments: object) -> object:
        start = time.perf_counter()
        result = work(*arguments)
        spent[name] += time.perf_counter() - start
        return result

    return run


if __name__ == "__main__":
    weights = next(iter(sys.argv[2:]), None)
    estimator, repeats = egopose.load(weights), 5 if weights else 300
    estimator(sys.argv[1])
    estimating.read_shrunk = clocked("reading and decoding", estimating.read_shrunk)
    for path, graph in outermost_graphs(estimator.engine.pipeline.parts):
        graph.forward = clocked(path.strip(".").partition(".decoder")[0], graph.forward)
    Framer.__call__ = clocked("shrinking and remapping", Framer.__call__)
    start = time.perf_counter()
    for _ in range(repeats):
        estimator(sys.argv[1])
    total = time.perf_counter() - start
    spent["the rest"] = total - spent.total()
    show(
        table(
            ["step", "ms"],
            [[name, f"{1000 * seconds / repeats:.2f}"] for name, seconds in [*spent.items(), ("all", total)]],
        )
    )
