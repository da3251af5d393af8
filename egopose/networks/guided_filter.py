"""Enlarging a coarse mask along an image's edges: the fast guided filter of He and Sun (2015)."""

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
    values, colours = logits[:, None].clamp(-MAX_LOGIT, MAX_LOGIT), functional.avg_pool2d(images, 2)
    mean_value, mean_colour = _local_mean(values), _local_mean(colours)
    covariance = _local_mean(colours * values) - mean_colour * mean_value
    variance = _local_mean(_dot(colours, colours)) - _dot(mean_colour, mean_colour)
    slope = covariance / (variance.clamp(min=0) + FLAT_VARIANCE)
    offset = mean_value - _dot(slope, mean_colour)
    return (_dot(enlarge(slope, images.shape[2:]), images) + enlarge(offset, images.shape[2:]))[:, 0]


def _local_mean(maps: Tensor) -> Tensor:
    return functional.avg_pool2d(maps, 3, 1, 1, count_include_pad=False)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)
