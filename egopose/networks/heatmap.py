"""2D joint heatmaps, after Xiao et al., "Simple Baselines for Human Pose Estimation" (ECCV 2018)."""

from jaxtyping import Float
from pydantic import validate_call
from torch import Tensor, nn

from egopose.geometry.skeleton import JOINT_COUNT
from egopose.networks.backbone import Backbone, Images
from egopose.networks.layers import Graph


class _Doubling(nn.Sequential, Graph):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(
            nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
        )


class HeatmapNet(nn.Module):
    """A backbone and three transposed convolutions, giving maps at a quarter of the image's size."""

    @validate_call
    def __init__(self, backbone: str, width: int = 256, heatmaps: int = JOINT_COUNT, skips: bool = False) -> None:
        """`skips` adds the backbone's finer stages on the way up, without which a small image loses the joints."""
        super().__init__()
        self.width = width
        self.encoder = Backbone(backbone)
        *finer, deepest = self.encoder.channels
        self.decoder = nn.ModuleList(_Doubling(inputs, width) for inputs in (deepest, width, width))
        self.skips = nn.ModuleList(nn.Conv2d(channels, width, 1) for channels in finer[::-1] if skips)
        self.output = nn.Conv2d(width, heatmaps, 1)

    def features(self, images: Images) -> tuple[Tensor, Tensor]:
        """The decoder's last map, and the backbone's deepest."""
        stages = self.encoder(images)
        features = stages[-1]
        for level, up in enumerate(self.decoder):
            features = up(features)
            if self.skips:
                features = features + self.skips[level](stages[-2 - level])
        return features, stages[-1]

    def forward(self, images: Images) -> Float[Tensor, "batch joints quarter_height quarter_width"]:
        """Logits, to be normalised over each map."""
        return self.output(self.features(images)[0]).float()
