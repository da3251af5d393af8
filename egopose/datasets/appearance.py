"""Changes to how images look that move nothing in them. `lots` are uniform from 0 to 1, and values run to 255."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from egopose.networks.layers import enlarge

Images = Float[Tensor, "batch 3 height width"]
Lots = Float[Tensor, "batch lots"]

COLOUR_LOTS, TEXTURE_LOTS, DETAIL_LOTS = 8, 10, 10
_GREY = (0.299, 0.587, 0.114)
_LONGEST_SMEAR = 0.08  # of the image's height
# Cells across the image, for patterns from shading down to weave; and the most that each changes brightness.
_PATTERNS = ((5, 0.3), (13, 0.16), (32, 0.12), (96, 0.12))
_PATCH_CELLS = 20
_DETAIL_KINDS = 5


class Noise(NamedTuple):
    """The random fields that `patch`, `engrave` and `retexture` take."""

    patches: Images
    detail: list[Images]
    texture: list[Images]


def draw_noise(count: int, size: tuple[int, int], seed: int, device: torch.device) -> Noise:
    generator = torch.Generator(device).manual_seed(seed)

    def normal(*shapes: tuple[int, int, int]) -> list[Images]:
        return [torch.randn(count, *shape, generator=generator, device=device) for shape in shapes]

    return Noise(
        patches=normal((1, _PATCH_CELLS, _PATCH_CELLS))[0],
        detail=normal((_DETAIL_KINDS, 6, 6), (1, 24, 24), (1, size[1] * 2 // 3, size[0] * 2 // 3)),
        texture=normal((3, 3, 3), *((1, n, n) for n, _ in _PATTERNS), (1, size[1], size[0])),
    )


def recolour(images: Images, lots: Lots, strength: float, hue_share: float) -> Images:
    spread = strength * (2 * lots[:, :6] - 1)[..., None]
    # A turn about the grey axis mixes the channels in a ring.
    channels, hue = torch.arange(3, device=lots.device), (lots[:, 6] * (lots[:, 7] < hue_share))[:, None, None]
    turn = (1 + 2 * (2 * math.pi * (hue + (channels - channels[:, None]) / 3)).cos()) / 3
    brightness, contrast, saturation = (1 + spread[:, :3, None]).unbind(1)
    mixing = saturation * turn + (1 - saturation) * lots.new_tensor(_GREY)
    level = images[..., ::8, ::8].mean((1, 2, 3))[:, None, None]
    matrix = brightness * contrast * (1 + spread[:, 3:] / 4) * mixing
    return torch.baddbmm((1 - contrast) * level, matrix, images.flatten(2)).unflatten(2, images.shape[2:])


def smear(images: Images, length: Float[Tensor, "batch"], angle: Float[Tensor, "batch"]) -> Images:
    """Along a line, of a `length` from 0 to 1."""
    reach = max(1, round(_LONGEST_SMEAR / 2 * images.shape[2]))
    steps = torch.arange(-reach, reach + 1, device=images.device)
    cos, sin = angle.cos()[:, None, None], angle.sin()[:, None, None]
    along, across = steps * cos + steps[:, None] * sin, steps * sin - steps[:, None] * cos
    kernels = (1 - across.abs()).clamp(min=0) * (along.abs() <= reach * length[:, None, None])
    kernels = (kernels / kernels.sum((1, 2), keepdim=True)).repeat_interleave(images.shape[1], 0)[:, None]
    padded = functional.pad(images, (reach,) * 4, "replicate").flatten(0, 1)
    return functional.conv2d(padded, kernels, groups=len(kernels)).reshape(images.shape)


def patch(images: Images, lots: Float[Tensor, "batch"], noise: Images, share: float) -> Images:
    """Scraps of the image itself over up to 4% of it, as prints, straps and clutter break up real outlines."""
    lots, (height, width) = lots[:, None, None, None], images.shape[2:]
    covered = (enlarge(noise, (height, width)) > 1.2 + 0.8 * lots / share) & (lots < share)
    return images.flip(1, 2).roll(width // 4, 3).where(covered, images)


def engrave(images: Images, lots: Lots, noise: Sequence[Images], share: float) -> Images:
    """Fine detail that rendered surfaces lack, each kind in regions of its own."""
    (height, width), (regions, waves, specks) = images.shape[2:], noise
    chosen, length, angle, pitch, slant = lots[:, :5, None, None, None].unbind(1)
    hairs = smear(specks, 0.2 + 0.8 * length.flatten(), math.pi * angle.flatten())
    hairs = enlarge(hairs / hairs.std((2, 3), keepdim=True), (height, width))
    waves = enlarge(waves, (height, width))
    creases = (-(8 * waves).square()).exp() * torch.where(length < 0.75, -4, 4)
    rows, columns = (torch.arange(side, device=images.device) for side in (height, width))
    across = rows[:, None] * (math.pi * slant).sin() + columns * (math.pi * slant).cos()
    ribs = ((0.5 + 2 * pitch) * across + 1.5 * waves).sin()
    elsewhere = (images.mean(1, keepdim=True) + 20).log().flip(2).roll(width // 3, 3)
    outlines = (16 * (elsewhere - _box_blur(_box_blur(elsewhere)))).clamp(-4, 4)
    kinds = torch.cat([hairs, 1.5 * enlarge(specks, (height, width)), creases, ribs, outlines], 1)
    depths = 0.25 * lots[:, 5:, None, None] ** 2 * (chosen < share) * (3 * regions).sigmoid()
    return images * (kinds * enlarge(depths, (height, width))).sum(1, keepdim=True).exp()


def retexture(images: Images, lots: Lots, noise: Sequence[Images], share: float) -> Images:
    """Uneven light and dirt at every scale, then another camera's sharpness, tone curve and noise."""
    (height, width), (tints, *patterns, grains) = images.shape[2:], noise
    chosen = (lots[:, :1] < share)[..., None, None]
    sharpness, gamma, grain, tint, vignette, *depths = (lots[:, 1:, None, None] * chosen).split(1, 1)
    light = tint * 0.12 * tints
    for depth, pattern, (cells, most) in zip(depths, patterns, _PATTERNS, strict=True):
        light = enlarge(light, (cells, cells)) + depth**2 * most * pattern
    off_centre = torch.linspace(-1, 1, light.shape[2], device=images.device).square()
    images = images * enlarge((light - 0.6 * vignette**3 * (off_centre[:, None] + off_centre)).exp(), (height, width))

    images = _box_blur(images).lerp_(images, 1 + (2.2 * sharpness - 0.7) * chosen)
    images = images.div_(255).clamp_(1e-4, 1).log_().mul_(((0.7 * gamma - 0.4) * chosen).exp()).exp_().mul_(255)
    return images.add_(5 * grain**2 * grains)


def _box_blur(images: Images) -> Images:
    """Over 3×3 pixels. On a CPU, sums of slices take a tenth of the time of pooling."""
    padded = functional.pad(images, (1, 1, 1, 1), "replicate")
    across = (padded[..., :-2] + padded[..., 1:-1]).add_(padded[..., 2:])
    return (across[:, :, :-2] + across[:, :, 1:-1]).add_(across[:, :, 2:]).div_(9)
