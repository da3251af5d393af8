"""Muon (Jordan et al., 2024) for matrices, and AdamW for the rest, at one learning rate."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from timm.optim.muon import zeropower_via_newtonschulz
from torch import Tensor, optim

from egopose.training.cpu import has_bfloat16

MOMENTUM = 0.95
# Of the five Newton-Schulz iterations: the same as timm's Muon uses.
_COEFFICIENTS = [
    (4.0848, -6.8946, 2.927),
    (3.9505, -6.3029, 2.6377),
    (3.7418, -5.5913, 2.3037),
    (2.8769, -3.1427, 1.2046),
    (2.8366, -3.0525, 1.2012),
]


class Muon(optim.AdamW):
    """Matrices of a size are orthogonalised together. One by one, a GPU would spend most of a step on launches."""

    def __init__(self, params: Any, weight_decay: float) -> None:
        super().__init__(params, betas=(0.9, 0.95), weight_decay=weight_decay, foreach=True)
        self.orthogonalise: Callable[..., list[Tensor]] = orthogonalised

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure and closure()
        for group in self.param_groups:
            if matrices := [p for p in group["params"] if p.grad is not None and _is_matrix(p)]:
                self._step_matrices(matrices, group["lr"], group["weight_decay"])
        super().step()
        return loss

    def _step_matrices(self, matrices: list[Any], rate: float, weight_decay: float) -> None:
        for matrix in (matrix for matrix in matrices if not self.state[matrix]):
            self.state[matrix] = {"step": torch.zeros(()), "momentum": torch.zeros_like(matrix)}  # AdamW wants a step
        gradients, momenta = [m.grad for m in matrices], [self.state[m]["momentum"] for m in matrices]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        updates = [update.flatten(1) for update in torch._foreach_lerp(gradients, momenta, MOMENTUM)]
        torch._foreach_mul_(matrices, 1 - rate * weight_decay)
        for matrix, update in zip(matrices, self.orthogonalise(updates, matrices[0].is_cuda), strict=True):
            # Scaled to the size of AdamW's steps, as Liu et al. (2025) do.
            matrix.add_(update.unflatten(1, matrix.shape[1:]), alpha=-rate * 0.2 * max(update.shape) ** 0.5)
            matrix.grad = None  # so that AdamW passes over it


def orthogonalised(matrices: list[Tensor], pads: bool) -> list[Tensor]:
    """Zeros around a matrix change nothing, so with `pads` all sizes are rounded up to powers of two."""
    wide = [matrix if len(matrix) <= matrix.shape[1] else matrix.T for matrix in matrices]
    by_size = defaultdict(list)
    for place, matrix in enumerate(wide):
        by_size[tuple(max(64, 1 << (n - 1).bit_length()) if pads else n for n in matrix.shape)].append(place)
    for size, places in by_size.items():
        stack = wide[0].new_zeros(len(places), *size)
        windows = [(n, slice(len(wide[place])), slice(wide[place].shape[1])) for n, place in enumerate(places)]
        for window, place in zip(windows, places, strict=True):
            stack[window] = wide[place]
        dtype = torch.bfloat16 if stack.is_cuda or has_bfloat16() else torch.float32
        stack = zeropower_via_newtonschulz(stack, len(_COEFFICIENTS), _COEFFICIENTS, dtype=dtype)
        for window, place in zip(windows, places, strict=True):
            wide[place] = stack[window]
    return [new if new.shape == old.shape else new.T for new, old in zip(wide, matrices, strict=True)]


def _is_matrix(parameter: Tensor) -> bool:
    """Not a bias, a depthwise kernel or a sliver."""
    if parameter.ndim < 2 or parameter.shape[1] == 1:
        return False
    short, long = sorted((len(parameter), parameter.numel() // len(parameter)))
    return short >= 4 and long <= 128 * short
