"""The ways a pipeline can run. Each transforms or compiles the networks; none is a second copy of them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

import torch
from threadpoolctl import ThreadpoolController

from egopose.devices import has_cuda
from egopose.errors import EgoposeError, choose
from egopose.memory import keep_freed_memory
from egopose.models.folder import ModelFolder
from egopose.models.pipeline import Pipeline
from egopose.networks.layers import outermost_graphs
from egopose.networks.rewrites import apply_rewrites

PRECISIONS = dict.fromkeys(("auto", "fp32", "compiled"))

# Smaller networks gain little from half precision, and so keep float32's answers.
HALF_PRECISION_PARAMETERS = 30_000_000
# One frame of a smaller network keeps neither several cores nor a GPU busy.
FRAMES_AT_ONCE = 8


@dataclass(frozen=True)
class Engine:
    pipeline: Pipeline
    device: torch.device
    precision: str
    name: str
    autocast: torch.dtype | None = None
    torch_threads: ThreadpoolController | None = None
    """Held to one, where PyTorch has little to do: between its steps, they would spin on the engine's cores."""
    frames_at_once: int = 1
    """The batch in which it runs best."""

    def context(self) -> AbstractContextManager[object]:
        if self.name.endswith("compiled"):
            torch.compiler.cudagraph_mark_step_begin()  # the last frame's outputs may now be overwritten
        if self.torch_threads:
            return self.torch_threads.limit(limits=1)
        if self.autocast:
            return torch.autocast(self.device.type, self.autocast)
        return without_tensorfloat() if self.device.type == "cuda" else nullcontext()


def without_tensorfloat() -> AbstractContextManager[object]:
    """cuDNN would round float32 convolutions to it."""
    try:
        rounds = torch.backends.cudnn.allow_tf32
    except RuntimeError:  # the caller has made a choice through fp32_precision, which this flag cannot express
        return nullcontext()
    return torch.backends.cudnn.flags(True, allow_tf32=False) if rounds else nullcontext()


@contextmanager
def without_autocast() -> Iterator[None]:
    """Callers may be in a mixed-precision step of their own, which would round our metres and our checks."""
    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        yield


def build_engine(model: ModelFolder, precision: str, device_name: str) -> Engine:
    choose(PRECISIONS, precision, "precision")
    device, pipeline = _find_device(device_name), model.pipeline().requires_grad_(False)
    if precision == "fp32":
        return Engine(pipeline.to(device), device, precision, f"PyTorch float32 on {device}")
    apply_rewrites(pipeline)
    large = sum(parameter.numel() for parameter in pipeline.parameters()) > HALF_PRECISION_PARAMETERS
    at_once = 1 if large or precision == "compiled" else FRAMES_AT_ONCE  # each size of batch would be compiled anew
    if precision == "compiled":
        for _, graph in outermost_graphs(pipeline):
            graph.forward = torch.compile(graph.forward, mode="reduce-overhead", dynamic=False)
    if device.type != "cpu" or precision == "compiled":
        half = torch.float16 if large and device.type != "cpu" else None
        name = f"PyTorch {'float16' if half else 'float32'} on {device}" + ", compiled" * (precision == "compiled")
        return Engine(pipeline.channels_last().to(device), device, precision, name, half, frames_at_once=at_once)

    from egopose.inference import openvino_graphs  # slow to import

    if large:
        keep_freed_memory()
    bfloat16 = large and openvino_graphs.has_bfloat16()
    for part, spec in model.card.architecture.parts.items():
        for name, graph in outermost_graphs(pipeline.parts[part]):
            identity = f"{model.card.checksums[part]} {spec.model_dump_json()} {name}"
            graph.forward = openvino_graphs.CompiledForward(graph, identity, bfloat16, at_once)
    realtime = model.card.architecture.scene_input == "own"
    threads = ThreadpoolController().select(user_api="openmp") if realtime else None
    name = f"OpenVINO {'bfloat16' if bfloat16 else 'float32'} on cpu"
    return Engine(pipeline, device, precision, name, torch_threads=threads, frames_at_once=at_once)


def _find_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if has_cuda() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except RuntimeError, AssertionError:
        raise EgoposeError(f"PyTorch has no device {name!r} here; use auto, cpu or cuda.") from None
