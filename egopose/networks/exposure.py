"""Bringing dark, flat and tinted frames nearer to those that a network knows."""

from jaxtyping import Bool
from torch import Tensor
from torch.nn import functional

from egopose.networks.backbone import Images

# Of 255: the darkest patch is brought down to the first, and the brightest up to the second.
BLACK, WHITE = 15, 200
# More would only make a picture out of a covered lens's noise.
MAX_GAIN = 8
# Of 255: a view whose patches differ by no more shows nothing.
BLANK_CONTRAST = 6
_PATCH = 4


def even_exposure(images: Images) -> Images:
    """From 0 to 255."""
    # With the channels last, arithmetic on each channel takes twenty times as long.
    images = images.contiguous()
    patches = functional.avg_pool2d(_metered(images), _PATCH)
    tint = patches.mean((2, 3), keepdim=True) + 1e-3
    # Halfway to grey, since a tint may be the clothes' own.
    balance = (tint.mean(1, keepdim=True) / tint).sqrt().clamp(0.5, 2.0)
    grey = (patches * balance).mean(1, keepdim=True)
    darkest, brightest = grey.amin((2, 3), keepdim=True), grey.amax((2, 3), keepdim=True)
    black = darkest.clamp(max=BLACK)
    gain = ((WHITE - black) / (brightest - darkest).clamp(min=1)).clamp(1, MAX_GAIN)
    return (images * (balance * gain) + (black - darkest * gain)).clamp(0, 255)


def is_blank(images: Images) -> Bool[Tensor, "batch"]:
    """From 0 to 255, as under a lens cap. Networks have seen no such frame, and may find a body in it."""
    values = functional.avg_pool2d(_metered(images).float(), _PATCH).flatten(2)
    return (values.amax(2) - values.amin(2)).amax(1) <= BLANK_CONTRAST


def _metered(images: Images) -> Images:
    """The middle two thirds, as the rim holds lamps, windows and the lens's own black."""
    height, width = images.shape[2:]
    return images[..., height // 6 : height - height // 6, width // 6 : width - width // 6]
