"""Building blocks shared by the networks."""

from collections.abc import Iterator

from torch import Tensor, nn
from torch.nn import functional


class Graph(nn.Module):
    """A module that an engine may compile.

    It takes and gives only batch-first tensors, and their values never steer its Python code.
    """


def outermost_graphs(module: nn.Module, path: str = "") -> Iterator[tuple[str, nn.Module]]:
    if isinstance(module, Graph):
        yield path, module
    else:
        for name, child in module.named_children():
            yield from outermost_graphs(child, f"{path}.{name}")


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1, bias: bool = False) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=bias), nn.BatchNorm2d(outputs))


def conv_norm_relu(inputs: int, outputs: int, kernel: int, stride: int = 1, bias: bool = False) -> nn.Sequential:
    return conv_norm(inputs, outputs, kernel, stride, bias).append(nn.ReLU(inplace=True))


def enlarge(features: Tensor, size: tuple[int, ...], align_corners: bool = False) -> Tensor:
    """Bilinear, to (height, width)."""
    return functional.interpolate(features, size, mode="bilinear", align_corners=align_corners)
