"""timm image encoders as feature pyramids."""

from typing import Any

import timm
from jaxtyping import Float
from torch import Tensor, nn

from egopose.networks.layers import Graph

Images = Float[Tensor, "batch 3 height width"]


class Backbone(Graph):
    """Features at strides 4, 8, 16 and 32."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__()
        # timm reads a colon as a source to load from, and a model card must not choose one.
        if ":" in name or not timm.is_model(name):
            raise ValueError(f"{name!r} is not the name of a timm model")
        self.name, self.options = name, options
        self.trunk = self._create(pretrained=False)
        self.channels: list[int] = self.trunk.feature_info.channels()  # type: ignore[union-attr, operator]

    def forward(self, images: Images) -> list[Tensor]:
        return self.trunk(images)

    def load_imagenet(self) -> None:
        """The only step of building a network that may download."""
        self.trunk.load_state_dict(self._create(pretrained=True).state_dict())

    def _create(self, pretrained: bool) -> nn.Module:
        return timm.create_model(self.name, pretrained, features_only=True, out_indices=(1, 2, 3, 4), **self.options)
