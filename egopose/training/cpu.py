"""Two settings that together nearly double the speed of training on a CPU."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """glibc hands large blocks back after every step, and the next step faults each page in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 2**25)
        mallopt(_TRIM_THRESHOLD, 2**30)


@contextmanager
def depthwise_in_float32(network: nn.Module) -> Iterator[None]:
    """oneDNN has no bfloat16 kernel for most depthwise gradients, and its fallback is ten times slower."""
    depthwise = [module for module in network.modules() if _is_depthwise(module)]
    for conv in depthwise:
        conv.forward = partial(_in_float32, conv)
    try:
        yield
    finally:
        for conv in depthwise:
            del conv.forward


def _is_depthwise(module: nn.Module) -> bool:
    return isinstance(module, nn.Conv2d) and module.groups == module.in_channels > 1


def _in_float32(conv: nn.Module, features: Tensor) -> Tensor:
    if not (features.is_cpu and conv.training):
        return type(conv).forward(conv, features)
    with torch.autocast("cpu", enabled=False):
        return type(conv).forward(conv, features.float()).to(features.dtype)
