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
        try:
            self.trunk = self._create(pretrained=False)
        except (RuntimeError, IndexError, AssertionError) as error:
            raise ValueError(f"timm cannot make a feature pyramid of {name!r} ({error})") from None
        features: Any = self.trunk.feature_info
        if features.reduction() != [4, 8, 16, 32] or getattr(self.trunk, "output_fmt", "NCHW") != "NCHW":
            raise ValueError(f"{name!r} gives no channels-first maps at strides 4, 8, 16 and 32")
        self.channels: list[int] = features.channels()

    def forward(self, images: Images) -> list[Tensor]:
        return self.trunk(images)

    def load_imagenet(self) -> None:
        """The only step of building a network that may download."""
        self.trunk.load_state_dict(self._create(pretrained=True).state_dict())

    def _create(self, pretrained: bool) -> nn.Module:
        return timm.create_model(
            self.name, pretrained, features_only=True, out_indices=(-4, -3, -2, -1), **self.options
        )
