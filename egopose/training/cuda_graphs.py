"""Training steps that are recorded once and then replayed. Python launches a small network's kernels too slowly."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from egopose.datasets.sample import Batch
from egopose.errors import EgoposeError
from egopose.training.muon import Muon

# Ordinary calls before the recording, in which cuDNN chooses its kernels.
REHEARSALS = 2


class KeptConstants(TorchFunctionMode):
    """A copy from Python to a GPU cannot be recorded, so each constant and each list of indices is copied only once."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: dict[str, Tensor] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.new_tensor:
            options = {"dtype": args[0].dtype, "device": args[0].device} | (kwargs or {})
            return self._constant(args[1], **options).clone()
        if func is Tensor.__getitem__:
            parts = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = (self._constant(p, device=args[0].device) if isinstance(p, list | tuple) else p for p in parts)
            return args[0][tuple(index)]
        return func(*args, **kwargs or {})

    def _constant(self, values: Any, **options: Any) -> Tensor:
        if (key := repr((values, options))) not in self._kept:
            self._kept[key] = torch.tensor(values, **options)
        return self._kept[key]


@dataclass
class _Recording:
    graph: torch.cuda.CUDAGraph = field(default_factory=lambda: torch.cuda.CUDAGraph())
    rehearsals: int = 0
    inputs: list[Tensor] = field(default_factory=list)
    outputs: Any = None


class Replayed:
    """A function of tensors whose values do not steer its Python. Each call overwrites the results of the last."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._constants, self._stream = function, KeptConstants(), torch.cuda.Stream()
        self._by_shapes: dict[tuple[torch.Size, ...], _Recording] = {}

    def __call__(self, *arguments: Any) -> Any:
        tensors = _tensors_in(arguments)
        if (shapes := tuple(tensor.shape for tensor in tensors)) not in self._by_shapes:
            self._by_shapes[shapes] = _Recording()
        recording = self._by_shapes[shapes]
        if recording.rehearsals < REHEARSALS:
            recording.rehearsals += 1
            return self._rehearse(arguments)
        if not recording.inputs:
            self._record(recording, _changed(arguments, Tensor.clone))
        torch._foreach_copy_(recording.inputs, tensors)
        recording.graph.replay()
        return recording.outputs

    def _rehearse(self, arguments: tuple[Any, ...]) -> Any:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream), self._constants:
            outputs = self._function(*arguments)
        torch.cuda.synchronize()
        return outputs

    def _record(self, recording: _Recording, arguments: tuple[Any, ...]) -> None:
        # A pool's thread goes on copying frames to the GPU meanwhile.
        capture = torch.cuda.graph(recording.graph, stream=self._stream, capture_error_mode="thread_local")
        try:
            with capture, self._constants:
                recording.outputs = self._function(*arguments)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise EgoposeError(
                "This stage's steps cannot be recorded, most likely as they read a tensor's value in Python; "
                "set trainer.cuda_graphs=false."
            ) from error
        recording.inputs = _tensors_in(arguments)


def replayed_augmentation(apply: Callable[..., Batch]) -> Callable[..., Batch]:
    """Its batches are copies, as Lightning fetches one ahead."""
    replayed = Replayed(apply)
    return lambda *arguments: replayed(*arguments).map(Tensor.clone)


class ReplaySteps(Callback):
    """Losses and gradients are one recording, so the backward pass has only to hand the gradients over."""

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        stage, losses = pl_module, pl_module.losses
        parameters = list(stage.parameters())
        gradients: list[Tensor | None] = []

        @Replayed
        def losses_and_gradients(batch: Batch) -> tuple[dict[str, Tensor], list[Tensor | None]]:
            stage.zero_grad()
            loss = stage.weighted_loss(terms := losses(batch))
            with torch.autocast(loss.device.type, enabled=False):
                loss.backward()
            return {name: term.detach() for name, term in terms.items()}, [each.grad for each in parameters]

        def replayed_losses(batch: Batch) -> Mapping[str, Tensor]:
            terms, gradients[:] = losses_and_gradients(batch)
            return terms

        def hand_over(*_: Any, **__: Any) -> None:
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.grad = gradient

        stage.losses, stage.backward = replayed_losses, hand_over
        for optimiser in trainer.optimizers:
            if isinstance(optimiser, Muon):
                optimiser.orthogonalise = Replayed(optimiser.orthogonalise)


def _changed(values: Any, change: Callable[[Tensor], Any]) -> Any:
    return tree_map_only((Tensor, Batch), lambda v: v.map(change) if isinstance(v, Batch) else change(v), values)


def _tensors_in(values: Any) -> list[Tensor]:
    found: list[Tensor] = []
    _changed(values, found.append)
    return found
