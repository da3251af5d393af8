"""Depth from one image, after Hu et al., "Revisiting Single Image Depth Estimation" (WACV 2019)."""

import torch
from jaxtyping import Float
from pydantic import validate_call
from torch import Tensor, nn

from egopose.networks.backbone import Backbone, Images
from egopose.networks.layers import Graph, conv_norm, conv_norm_relu, enlarge

TYPICAL_DEPTH = 1.5


class UpProjection(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, align_corners: bool) -> None:
        super().__init__()
        self.align_corners = align_corners
        self.deep = conv_norm_relu(inputs, outputs, kernel) + conv_norm(outputs, outputs, 3)
        self.shallow = conv_norm(inputs, outputs, kernel)

    def forward(self, features: Tensor, size: tuple[int, ...]) -> Tensor:
        features = enlarge(features, size, self.align_corners)
        return (self.deep(features) + self.shallow(features)).relu()


class HuDepthNet(Graph):
    """Encoder, decoder, multi-scale fusion and refinement. It gives metres at half the image's size."""

    @validate_call
    def __init__(
        self,
        backbone: str,
        decoder_widths: tuple[int, int, int, int, int] = (1024, 512, 256, 128, 64),
        fusion_width: int = 16,
        fusion_inputs: int | None = None,
        kernel: int = 5,
        align_corners: bool = False,
    ) -> None:
        """`fusion_inputs` narrows each stage before fusion enlarges it, which is most of the cost."""
        super().__init__()
        self.encoder = Backbone(backbone)
        self.bottleneck = conv_norm_relu(self.encoder.channels[-1], decoder_widths[0], 1)
        self.decoder = nn.ModuleList(
            UpProjection(decoder_widths[level], decoder_widths[level + 1], kernel, align_corners) for level in range(4)
        )
        self.narrowing = nn.ModuleList(
            conv_norm_relu(channels, fusion_inputs, 1) if fusion_inputs else nn.Identity()
            for channels in self.encoder.channels
        )
        self.fusion = nn.ModuleList(
            UpProjection(fusion_inputs or channels, fusion_width, kernel, align_corners)
            for channels in self.encoder.channels
        )
        self.fusion_mix = conv_norm_relu(4 * fusion_width, 4 * fusion_width, kernel)
        width = decoder_widths[-1] + 4 * fusion_width
        self.refinement = conv_norm_relu(width, width, kernel) + conv_norm_relu(width, width, kernel)
        self.output = nn.Conv2d(width, 1, kernel, padding=kernel // 2)
        assert self.output.bias is not None
        nn.init.constant_(self.output.bias, TYPICAL_DEPTH)

    def forward(self, images: Images) -> Float[Tensor, "batch half_height half_width"]:
        stages = self.encoder(images)
        sizes = [tuple(stage.shape[2:]) for stage in stages[-2::-1]]
        sizes.append(tuple(2 * side for side in sizes[-1]))
        decoded = self.bottleneck(stages[-1])
        for up, size in zip(self.decoder, sizes, strict=True):
            decoded = up(decoded, size)
        scales = zip(self.fusion, self.narrowing, stages, strict=True)
        fused = self.fusion_mix(torch.cat([up(narrow(stage), sizes[-1]) for up, narrow, stage in scales], 1))
        return self.output(self.refinement(torch.cat([decoded, fused], 1)))[:, 0].float()
