"""Running a module through OpenVINO. Converted graphs are kept in the user's cache folder."""

import hashlib
import inspect
import mmap
import os
import shutil
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from threading import Lock
from typing import Any

import joblib
import numpy as np
import platformdirs
import torch
from torch import Tensor, nn

from egopose.errors import EgoposeError
from egopose.io.files import atomic, sha256
from egopose.terminal import say

# Its converter tools bring a telemetry client, which stays out altogether; they run without it.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino  # noqa: E402

TOLERANCE = 0.001
"""Between a converted graph's outputs and PyTorch's, in float32, as a share of their norm."""
_FLOAT32 = {"INFERENCE_PRECISION_HINT": "f32"}
_FIRST_PROCESS = os.getpid()

Requests = list[openvino.InferRequest]


def cache_folder() -> Path:
    try:
        return Path(os.environ.get("EGOPOSE_CACHE") or platformdirs.user_cache_dir("egopose")) / "graphs"
    except RuntimeError:
        raise EgoposeError("There is no home folder to keep compiled models in; set EGOPOSE_CACHE to one.") from None


@cache
def _core() -> openvino.Core:
    return openvino.Core()


def has_bfloat16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def run_onnx(path: Path, inputs: dict[str, Any]) -> Any:
    """In float32. Inputs that the graph does not take are left out."""
    graph = _core().compile_model(path, "CPU", _FLOAT32)
    return graph({port.any_name: inputs[port.any_name] for port in graph.inputs})


@cache
def _announce() -> None:
    say(f"Compiling this model for the CPU. It is done once, and kept in {cache_folder()}")


class CompiledForward:
    """Stands in for a module's `forward`. It compiles for one frame at a time, on the first call.

    OpenVINO silently gets some graphs wrong. So each is first compared with PyTorch, and left to it if they differ.
    """

    def __init__(self, module: nn.Module, identity: str, bfloat16: bool, frames_at_once: int = 1) -> None:
        """So many frames of a batch run side by side, and share the cores out."""
        self.module, self.identity, self.bfloat16, self.frames_at_once = module, identity, bfloat16, frames_at_once
        # Unlike PyTorch, joblib knows a container's quota.
        self._eager, self._threads = module.forward, min(torch.get_num_threads(), joblib.cpu_count())
        self._requests: dict[tuple[str, int], Requests] = {}
        self._mapped: list[mmap.mmap] = []
        self._lock = Lock()

    def __call__(self, *inputs: Tensor) -> Any:
        shapes = str([(tuple(tensor.shape[1:]), tensor.dtype) for tensor in inputs])
        # A forked process lacks the threads that run frames side by side, and would wait for them for ever.
        key = shapes, self.frames_at_once if len(inputs[0]) > 1 and os.getpid() == _FIRST_PROCESS else 1
        with self._lock:
            if key not in self._requests:
                self._requests[key] = self._compile([tensor[:1] for tensor in inputs], *key)
            if not self._requests[key]:
                return self._eager(*inputs)
            outputs = _infer(self._requests[key], inputs)
        return outputs if len(outputs) > 1 else outputs[0]

    def _compile(self, example: list[Tensor], shapes: str, at_once: int) -> Requests:
        code = _code_version(inspect.getfile(type(self.module)))
        key = f"{self.identity} {shapes} {self.bfloat16} {code} {openvino.__version__}"
        file = cache_folder() / hashlib.sha256(key.encode()).hexdigest()[:24] / "graph.xml"
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if self.bfloat16 else "f32",
            "INFERENCE_NUM_THREADS": self._threads,
            "NUM_STREAMS": openvino.properties.streams.Num(min(at_once, self._threads)),
            "ENABLE_CPU_PINNING": False,
        }
        if file.parent.exists():
            try:
                return self._load(file, settings, at_once, example)
            except OSError, ValueError, RuntimeError:  # damaged, or a cleaner of caches took a part
                shutil.rmtree(file.parent, ignore_errors=True)
        _announce()
        graph = self._convert(example)
        if not self._agrees(graph, example):
            say(f"OpenVINO gets {type(self.module).__name__} wrong, so PyTorch runs it.")
            return []
        if not _keep(graph, file, halved=self.bfloat16):
            return _requests(graph, settings, at_once)
        del graph
        return self._load(file, settings, at_once, example)

    def _load(self, file: Path, settings: dict[str, Any], at_once: int, example: list[Tensor]) -> Requests:
        if _checksums(file) != file.with_suffix(".sha256").read_bytes():
            raise ValueError(f"{file.parent} is damaged")
        with file.with_suffix(".bin").open("rb") as stored:
            self._mapped.append(weights := mmap.mmap(stored.fileno(), 0, access=mmap.ACCESS_COPY))
        graph = _core().read_model(
            file.read_bytes(), openvino.Tensor(np.frombuffer(weights, np.uint8), shared_memory=True)
        )
        requests = _requests(graph, settings, at_once)
        # The first run copies the weights into the order that it wants, and the file's pages can then go.
        _infer(requests, example)
        if sys.platform == "linux":
            weights.madvise(mmap.MADV_DONTNEED)
        return requests

    def _convert(self, example: list[Tensor]) -> openvino.Model:
        self.module.forward = self._eager
        try:
            with warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.no_grad():
                inputs = tuple(tensor.clone() for tensor in example)
                return openvino.convert_model(torch.export.export(self.module, inputs), input=[t.shape for t in inputs])
        finally:
            self.module.forward = self

    def _agrees(self, graph: openvino.Model, example: list[Tensor]) -> bool:
        expected = self._eager(*(tensor.clone() for tensor in example))
        found = _infer(_requests(graph, _FLOAT32), example)
        pairs = zip(found, [expected] if isinstance(expected, Tensor) else expected, strict=True)
        return all(ours.float().dist(theirs.float()) <= TOLERANCE * theirs.float().norm() for ours, theirs in pairs)


def _requests(graph: openvino.Model, settings: dict[str, Any], count: int = 1) -> Requests:
    compiled = _core().compile_model(graph, "CPU", settings)
    return [compiled.create_infer_request() for _ in range(count)]


def _infer(requests: Requests, batch: Sequence[Tensor]) -> list[Tensor]:
    frames = zip(*(tensor.contiguous().numpy()[:, None] for tensor in batch), strict=True)
    found = []
    for turn in batched(map(dict, map(enumerate, frames)), len(requests), strict=False):
        if len(turn) == 1:  # on this thread
            found.append(requests[0].infer(turn[0], share_inputs=True).to_tuple())
            continue
        for request, frame in zip(requests, turn, strict=False):
            request.start_async(frame, share_inputs=True)
        for request in requests[: len(turn)]:
            request.wait()
            found.append(request.results.to_tuple())
    return [torch.from_numpy(np.concatenate(output)) for output in zip(*found, strict=True)]


def _checksums(graph: Path) -> bytes:
    return f"{sha256(graph)} {sha256(graph.with_suffix('.bin'))}".encode()


def _keep(graph: openvino.Model, file: Path, halved: bool) -> bool:
    """A cache that is full, read-only or filled meanwhile by another process costs only time."""
    try:
        with atomic(file.parent) as partial:
            partial.mkdir()
            openvino.save_model(graph, partial / file.name, compress_to_fp16=halved)
            (partial / file.name).with_suffix(".sha256").write_bytes(_checksums(partial / file.name))
    except (OSError, RuntimeError) as error:
        if not file.exists():
            say(f"Could not keep the compiled graph in {file.parent}: {error}")
        return False
    return True


@cache
def _code_version(source: str) -> str:
    """Of this converter, our networks and a plug-in's, so that an edit never meets a stale graph."""
    files = {Path(__file__), Path(source), *(Path(__file__).parents[1] / "networks").glob("*.py")}
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()
