"""The UNet that fills in the scene's depth behind the body."""

from itertools import pairwise

import torch
from jaxtyping import Bool, Float
from pydantic import validate_call
from torch import Tensor, nn
from torch.nn import functional

from egopose.geometry.sampling import resize_maps
from egopose.networks.layers import Graph, conv_norm_relu, enlarge


def _block(inputs: int, outputs: int) -> nn.Sequential:
    return conv_norm_relu(inputs, outputs, 3, bias=True) + conv_norm_relu(outputs, outputs, 3, bias=True)


class InpaintingUNet(Graph):
    @validate_call
    def __init__(
        self,
        side: int = 256,
        widths: tuple[int, ...] = (64, 128, 256, 512, 512),
        takes_mask: bool = True,
        residual: bool = False,
        floor_mask_pixels: bool = False,
    ) -> None:
        """`residual` adds the output to the masked depth, which a short schedule has no time to learn to copy.

        `floor_mask_pixels` shrinks the mask as OpenCV's nearest does, half a pixel off centre.
        """
        super().__init__()
        self.size, self.takes_mask, self.residual = (side, side), takes_mask, residual
        self.mask_mode = "nearest" if floor_mask_pixels else "nearest-exact"
        self.down = nn.ModuleList(_block(*pair) for pair in pairwise((1 + takes_mask, *widths)))
        skips, outputs = widths[-2::-1], (*widths[-3::-1], widths[0])
        below = (widths[-1], *outputs[:-1])
        self.up = nn.ModuleList(_block(a + b, out) for a, b, out in zip(skips, below, outputs, strict=True))
        self.output = nn.Conv2d(widths[0], 1, 1)

    def fit_inputs(self, depth: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Depth and mask at the size this network runs at."""
        return resize_maps(depth, self.size, "bilinear"), resize_maps(mask, self.size, self.mask_mode)

    def forward(
        self, depth_with_body: Float[Tensor, "batch height width"], mask: Bool[Tensor, "batch rows columns"]
    ) -> Float[Tensor, "batch side side"]:
        depth, mask = self.fit_inputs(depth_with_body, mask)
        masked = depth * ~mask
        features = torch.stack([masked, mask.to(masked.dtype)] if self.takes_mask else [masked], 1)
        skips: list[Tensor] = []
        for block in self.down:
            features = block(functional.max_pool2d(features, 2) if skips else features)
            skips.append(features)
        for block, skip in zip(self.up, skips[-2::-1], strict=True):
            features = block(torch.cat([skip, enlarge(features, skip.shape[2:], align_corners=True)], 1))
        filled = self.output(features)[:, 0].float()
        return masked + filled if self.residual else filled
