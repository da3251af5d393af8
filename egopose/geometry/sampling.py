"""Reading image-aligned maps at pixels and 3D points, and reading positions off heatmaps."""

from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from egopose.geometry.camera import Camera, Size


def map_size(maps: Tensor) -> Size:
    return maps.shape[-1], maps.shape[-2]


def sample_pixels(
    maps: Float[Tensor, "batch channels height width"],
    pixels: Float[Tensor, "batch points 2"],
    size: Size,
    mode: Literal["bilinear", "nearest"] = "bilinear",
) -> Float[Tensor, "batch channels points"]:
    """Sample maps that span an image of `size` at that image's pixels; zero outside."""
    grid = (pixels + 0.5) / pixels.new_tensor(size) * 2 - 1
    return functional.grid_sample(maps.to(grid.dtype), grid[:, None], mode, align_corners=False)[:, :, 0]


def lift_features(
    features: Float[Tensor, "batch channels height width"], camera: Camera, points: Float[Tensor, "batch points 3"]
) -> Float[Tensor, "batch channels points"]:
    """The features at each point's projection; zero where the camera does not see the point."""
    return sample_pixels(features, camera.project(points), camera.size) * camera.sees(points)[:, None]


def soft_argmax(
    logits: Float[Tensor, "*batch cells"], positions: Float[Tensor, "cells dimensions"]
) -> tuple[Float[Tensor, "*batch dimensions"], Float[Tensor, "*batch"]]:
    """The expected position Σ softmax(logits)·position and the variance about it, in float32 whatever autocast says."""
    with torch.autocast(logits.device.type, enabled=False):
        moments = logits.float().softmax(-1) @ torch.cat([positions, positions.square().sum(-1, keepdim=True)], -1)
    mean = moments[..., :-1]
    return mean, (moments[..., -1] - mean.square().sum(-1)).clamp(min=0).detach()


def concentration(variance: Tensor, radius: float) -> Tensor:
    """1 for a heatmap that is a point, and a half for one that spreads over `radius`."""
    return 1 / (1 + variance / radius**2)


def resize_maps(maps: Tensor, size: Size, mode: str = "nearest-exact") -> Tensor:
    """Resize (batch, height, width) maps. By default values are never mixed across an edge."""
    if map_size(maps) == size:
        return maps
    if mode == "nearest-exact":  # by indexing, since engines and ONNX lack this mode
        columns, rows = (
            (2 * torch.arange(new, device=maps.device) + 1) * old // (2 * new)
            for old, new in zip(map_size(maps), size, strict=True)
        )
        return maps.index_select(1, rows).index_select(2, columns)
    return functional.interpolate(maps[:, None].float(), size[::-1], mode=mode)[:, 0].to(maps.dtype)


def cell_pixels(maps: Tensor, size: Size) -> Float[Tensor, "cells 2"]:
    """Where the centres of a map's cells lie, row by row, in the image of `size` that it spans."""
    steps = [
        (torch.arange(cells, device=maps.device) + 0.5) * pixels / cells - 0.5
        for cells, pixels in zip(map_size(maps), size, strict=True)
    ]
    return torch.stack(torch.meshgrid(*steps, indexing="xy"), -1).flatten(0, 1)
