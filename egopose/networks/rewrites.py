"""Exact rewrites: the same weights and results, in a cheaper order."""

from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from egopose.networks.hu_depth import UpProjection

# Narrower layers spend more on moving the taps than they save.
MIN_CHANNELS = 128


def apply_rewrites(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, UpProjection) and module.shallow[0].in_channels >= MIN_CHANNELS:  # type: ignore[operator]
            module.forward = partial(_mix_then_enlarge, module)  # type: ignore[method-assign]


def _mix_then_enlarge(up: UpProjection, features: Tensor, size: tuple[int, ...]) -> Tensor:
    weight = torch.cat([up.deep.get_parameter("0.weight"), up.shallow.get_parameter("0.weight")])
    deep, shallow = convolve_enlarged(features, weight, size, up.align_corners).chunk(2, 1)
    return (up.deep[1:](deep) + up.shallow[1:](shallow)).relu()


def convolve_enlarged(
    features: Float[Tensor, "batch inputs rows columns"],
    weight: Float[Tensor, "outputs inputs kernel kernel"],
    size: tuple[int, ...],
    align_corners: bool,
) -> Float[Tensor, "batch outputs height width"]:
    """conv2d(enlarge(features)). Both are linear, so channels are mixed at the small size, one tap at a time."""
    (batch, inputs, rows, columns), (outputs, _, kernel, _) = map(int, features.shape), map(int, weight.shape)
    taps = weight.permute(2, 3, 0, 1).reshape(-1, inputs, 1, 1)
    mixed = functional.conv2d(features, taps).permute(0, 2, 3, 1)
    mixed = mixed.reshape(batch, rows, columns, kernel, kernel, outputs).transpose(2, 3)
    down, across = (
        _shifted_enlargement(small, int(large), kernel, align_corners).to(mixed)
        for small, large in zip((rows, columns), size, strict=True)
    )
    widened = across @ mixed.reshape(batch, rows * kernel, columns * kernel, outputs)
    result = down @ widened.flatten(2)
    return result.unflatten(2, (-1, outputs)).permute(0, 3, 1, 2)


def _shifted_enlargement(small: int, large: int, kernel: int, align_corners: bool) -> Float[Tensor, "large taps"]:
    """Row i holds the weight of each (input position, tap) in output i, with zero padding."""
    enlargement = functional.interpolate(torch.eye(small)[None], large, mode="linear", align_corners=align_corners)
    padded = functional.pad(enlargement[0], (kernel // 2, kernel // 2))
    return torch.stack([padded[:, tap : tap + large].T for tap in range(kernel)], -1).flatten(1)
