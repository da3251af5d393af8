"""Exact rewrites: the same weights and results, in a cheaper order."""

import math
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from egopose.networks.hrnet import HRNetSegmenter
from egopose.networks.hu_depth import UpProjection
from egopose.networks.layers import enlarge
from egopose.networks.v2v import V2V

# Narrower layers spend more on moving the taps than they save.
MIN_CHANNELS = 128
MIN_FOURIER_KERNEL = 7


def apply_rewrites(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, UpProjection) and module.shallow[0].in_channels >= MIN_CHANNELS:  # type: ignore[operator]
            module.forward = partial(_mix_then_enlarge, module)  # type: ignore[method-assign]
        elif isinstance(module, HRNetSegmenter):
            module.forward = partial(_mix_branches_then_enlarge, module)  # type: ignore[method-assign]
        elif isinstance(module, V2V) and (stem := module.front[0])[0].kernel_size[-1] >= MIN_FOURIER_KERNEL:  # type: ignore[index]
            stem.forward = partial(_stem_in_frequencies, stem)


def _mix_then_enlarge(up: UpProjection, features: Tensor, size: tuple[int, ...]) -> Tensor:
    weight = torch.cat([up.deep.get_parameter("0.weight"), up.shallow.get_parameter("0.weight")])
    deep, shallow = convolve_enlarged(features, weight, size, up.align_corners).chunk(2, 1)
    return (up.deep[1:](deep) + up.shallow[1:](shallow)).relu()


def _mix_branches_then_enlarge(network: HRNetSegmenter, images: Tensor) -> Tensor:
    """The head's first convolution is 1×1, so it commutes with the enlargements before it."""
    (finest, *coarser), head = network.encoder(images), network.head
    first, *others = head.get_parameter("0.weight").split(network.encoder.channels, 1)
    mixed = functional.conv2d(finest, first, head.get_parameter("0.bias"))
    for branch, weight in zip(coarser, others, strict=True):
        mixed = mixed + enlarge(functional.conv2d(branch, weight), finest.shape[2:])
    return head[1:](mixed).float()


def _stem_in_frequencies(stem: Any, volume: Tensor) -> Tensor:
    return stem[1:](convolve_in_frequencies(volume, stem[0].weight) + stem[0].bias[:, None, None, None])


def convolve_in_frequencies(
    volume: Float[Tensor, "batch inputs x y z"], weight: Float[Tensor, "outputs inputs kernel kernel kernel"]
) -> Float[Tensor, "batch outputs x y z"]:
    """conv3d. After a Fourier transform along z, each frequency needs one complex 2D convolution, not one a tap."""
    (batch, inputs, x, y, z), (outputs, *_, kernel) = map(int, volume.shape), map(int, weight.shape)
    period = (z + kernel // 2) | 1  # long enough not to wrap round, and odd, so that only frequency 0 is its own mirror
    count = period // 2 + 1
    steps = torch.arange(count, device=volume.device)[:, None] * (2 * math.pi / period)
    phases, delays = (
        steps * torch.arange(*span, device=volume.device) for span in ((z,), (-(kernel // 2), kernel // 2 + 1))
    )
    real, imaginary = (
        (weight[None] * wave[:, None, None, None, None]).sum(-1) for wave in (delays.cos(), delays.sin())
    )
    products = torch.cat([torch.cat([real, -imaginary], 2), torch.cat([imaginary, real], 2)], 1).flatten(0, 1)
    forward = torch.stack([phases.cos(), -phases.sin()], 1)
    inverse = (forward * torch.where(steps > 0, 2.0, 1.0)[..., None] / period).flatten(0, 1).T
    spectra = forward.flatten(0, 1) @ volume.permute(0, 2, 3, 4, 1).reshape(-1, z, inputs)
    mixed = functional.conv2d(
        spectra.reshape(batch, x, y, -1).permute(0, 3, 1, 2), products, None, 1, kernel // 2, 1, count
    )
    result = inverse @ mixed.permute(0, 2, 3, 1).reshape(-1, 2 * count, outputs)
    return result.reshape(batch, x, y, z, outputs).permute(0, 4, 1, 2, 3)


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
