"""A body from a crop by iterative regression, after SPIN (Kolotouros et al., ICCV 2019)."""

from dataclasses import dataclass
from typing import Annotated

import roma
import torch
from jaxtyping import Float
from pydantic import Field, validate_call
from torch import Tensor, nn

from egopose.bodies.skeleton import BODY_JOINTS, SHAPE_VALUES
from egopose.geometry.camera import Camera
from egopose.networks.backbone import Backbone, Images
from egopose.networks.layers import conv_norm_relu

_GRID = 4
_TYPICAL_HALF_SPAN = 0.9


@dataclass(frozen=True)
class BodyEstimate:
    rotations: Float[Tensor, "batch 22 3 3"]
    shape: Float[Tensor, "batch 10"]
    pelvis: Float[Tensor, "batch 3"]
    """In the camera's frame."""


class BodyRegressor(nn.Module):
    start: Tensor

    @validate_call
    def __init__(
        self,
        backbone: str,
        body_model: str = "anny",
        width: int = 512,
        iterations: Annotated[int, Field(ge=1, le=32)] = 3,
    ) -> None:
        """`body_model` is the one whose parameters it learns; the network itself holds nothing of it."""
        super().__init__()
        self.body_model, self.iterations = body_model, iterations
        self.encoder = Backbone(backbone)
        # SPIN pools to one vector. Keeping a coarse grid lets a small backbone tell where things are.
        self.summary = nn.Sequential(
            conv_norm_relu(self.encoder.channels[-1], width // 4, 1),
            nn.AdaptiveAvgPool2d(_GRID),
            nn.Flatten(),
            nn.Linear(width // 4 * _GRID**2, width),
        )
        turns = torch.eye(3)[:, :2].repeat(len(BODY_JOINTS), 1, 1)
        turns[0, 1, 1] = -1  # upright, and facing the camera
        self.register_buffer("start", torch.cat([turns.flatten(), torch.zeros(SHAPE_VALUES + 3)]), persistent=False)
        self.feedback = nn.Linear(len(self.start), width)
        self.hidden = nn.Sequential(nn.LayerNorm(width), nn.GELU(), nn.Linear(width, width), nn.GELU())
        self.update = nn.Linear(width, len(self.start))
        for parameter in self.update.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Images, camera: Camera) -> BodyEstimate:
        features = self.summary(self.encoder(images)[-1]).float()
        with torch.autocast(images.device.type, enabled=False):
            state = self.start.expand(len(images), -1)
            for _ in range(self.iterations):
                state = state + 0.2 * self.update(self.hidden(features + self.feedback(state)))
            turns, shape, place, log_span = state.split([6 * len(BODY_JOINTS), SHAPE_VALUES, 2, 1], 1)
            half = camera.size[0] / 2
            distance = _TYPICAL_HALF_SPAN * log_span.exp() * camera.focal().float().reshape(-1, 1) / half
            pelvis = camera.rays(half * (1 + place) - 0.5) * distance
            return BodyEstimate(roma.special_gramschmidt(turns.unflatten(1, (-1, 3, 2))), shape, pelvis)
