"""Enlarging a coarse mask along an image's edges: the fast guided filter of He and Sun (2015)."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from egopose.networks.backbone import Images
from egopose.networks.layers import enlarge

# Or a cell that is very sure would pull the outline away from its neighbours.
MAX_LOGIT = 4.0
# Normalised colours that vary less than this are noise, not an edge.
FLAT_VARIANCE = 0.005


def enlarge_along_edges(
    logits: Float[Tensor, "batch rows columns"], images: Images
) -> Float[Tensor, "batch height width"]:
    """To twice the size, which is the images'. About each cell, logits are fitted as a linear function of colour."""
    values, colours = logits[:, None].clamp(-MAX_LOGIT, MAX_LOGIT), enlarge(images, logits.shape[1:])
    # Engines pad maps to eight channels, so each step takes all of its maps at once.
    moments = torch.cat([values, colours, colours * values, _dot(colours, colours)], 1)
    means = functional.avg_pool2d(moments, 3, 1, 1, count_include_pad=False)
    mean_value, mean_colour, mean_product, mean_square = means.split([1, 3, 3, 1], 1)
    variance = (mean_square - _dot(mean_colour, mean_colour)).clamp(min=0)
    slope = (mean_product - mean_colour * mean_value) / (variance + FLAT_VARIANCE)
    fit = torch.cat([slope, mean_value - _dot(slope, mean_colour)], 1)
    slope, offset = enlarge(fit, images.shape[2:]).split([3, 1], 1)
    return (_dot(slope, images) + offset)[:, 0]


def _dot(first: Tensor, second: Tensor) -> Tensor:
    """OpenVINO's sum over so few channels takes ten times as long."""
    red, green, blue = (first * second).split(1, 1)
    return red + green + blue
