"""Where a CPU can train in bfloat16, and the convolutions that are wrong or slow in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def has_bfloat16() -> bool:
    """Without instructions for it, bfloat16 is far slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


@contextmanager
def sound_convolutions(network: nn.Module) -> Iterator[None]:
    """Train in float32 those convolutions that oneDNN's bfloat16 kernels get wrong or take long over."""
    convolutions = [module for module in network.modules() if isinstance(module, nn.Conv2d | nn.Conv3d)]
    for conv in convolutions:
        conv.forward = partial(_forward, conv)  # type: ignore[method-assign]
    try:
        yield
    finally:
        for conv in convolutions:
            del conv.forward


def _needs_float32(conv: nn.Conv2d | nn.Conv3d, features: Tensor) -> bool:
    # Most depthwise gradients have only a fallback, which is ten times slower.
    depthwise = conv.groups == conv.in_channels > 1
    # The weight gradient of a kernel wider than its input reads and writes past its buffers.
    overhangs = any(side < kernel for side, kernel in zip(features.shape[2:], conv.kernel_size, strict=True))
    return features.is_cpu and conv.training and (depthwise or overhangs)


def _forward(conv: Any, features: Tensor) -> Tensor:
    if not _needs_float32(conv, features):
        return type(conv).forward(conv, features)
    with torch.autocast("cpu", enabled=False):
        return type(conv).forward(conv, features.float()).to(features.dtype)
