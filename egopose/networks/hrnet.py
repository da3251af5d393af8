"""Body segmentation with HRNetV2 (Wang et al., TPAMI 2020)."""

import torch
from jaxtyping import Float
from pydantic import validate_call
from timm.models.hrnet import HighResolutionModule
from torch import Tensor, nn

from egopose.networks.backbone import Backbone, Images
from egopose.networks.layers import Graph, conv_norm_relu, enlarge


class _BilinearFusion(nn.Module):
    """timm enlarges by a fixed factor with nearest neighbours, which differs from HRNetV2 and fails at 473²."""

    def __init__(self, module: HighResolutionModule) -> None:
        super().__init__()
        self.branches, self.fuse_layers = module.branches, module.fuse_layers
        for finer, row in enumerate(self.fuse_layers):
            for from_coarser in row[finer + 1 :]:
                del from_coarser[-1]

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        branches = [branch(features) for branch, features in zip(self.branches, inputs, strict=True)]
        fused = []
        for target, row in enumerate(self.fuse_layers):
            terms = [layer(features) for layer, features in zip(row, branches, strict=True)]
            terms[target + 1 :] = [enlarge(term, branches[target].shape[2:]) for term in terms[target + 1 :]]
            fused.append(sum(terms[1:], terms[0]).relu())
        return fused


class HRNetSegmenter(Graph):
    """Class logits at a quarter of the image's size. Class 0 is the background."""

    @validate_call
    def __init__(self, backbone: str, classes: int = 2, norm_momentum: float = 0.01) -> None:
        super().__init__()
        if not backbone.startswith("hrnet"):
            raise ValueError(f"{backbone!r} is not one of timm's HRNets")
        self.encoder = Backbone(backbone, feature_location="")
        for name in ("stage2", "stage3", "stage4"):
            stage = getattr(self.encoder.trunk, name)
            for index, module in enumerate(stage):
                stage[index] = _BilinearFusion(module)
        width = sum(self.encoder.channels)
        self.head = conv_norm_relu(width, width, 1, bias=True).append(nn.Conv2d(width, classes, 1))
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = norm_momentum

    def forward(self, images: Images) -> Float[Tensor, "batch classes quarter_height quarter_width"]:
        finest, *coarser = self.encoder(images)
        return self.head(torch.cat([finest, *(enlarge(branch, finest.shape[2:]) for branch in coarser)], 1)).float()
