"""The pose networks that SceneEgo is compared with, as we read its supplement, and the mean pose."""

from itertools import pairwise
from typing import Any

import torch
from jaxtyping import Float
from pydantic import validate_call
from torch import Tensor, nn
from torch.nn import functional

from egopose.geometry.sampling import cell_pixels, concentration, soft_argmax
from egopose.geometry.skeleton import JOINT_COUNT
from egopose.networks.heatmap import HeatmapNet
from egopose.networks.layers import conv_norm_relu
from egopose.networks.pose import PoseInput, PoseNetwork, PoseOutput
from egopose.networks.scene_refinement import refine_against_scene

# As a share of the image's width.
CONFIDENCE_RADIUS = 0.04
_POOLED_SIDE = 4


class MapEncoder(nn.Sequential):
    """Maps to one vector."""

    def __init__(self, channels: int, width: int) -> None:
        widths = (channels, width // 8, width // 4, width // 4)
        super().__init__(
            *(conv_norm_relu(*pair, 3, stride=2) for pair in pairwise(widths)),
            nn.AdaptiveAvgPool2d(_POOLED_SIDE),
            nn.Flatten(),
            nn.Linear(widths[-1] * _POOLED_SIDE**2, width),
        )


def _decoder(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs))


def _read_heatmaps(logits: Tensor, inputs: PoseInput) -> tuple[Float[Tensor, "batch 15 2"], Float[Tensor, "batch 15"]]:
    pixels, variance = soft_argmax(logits.flatten(2), cell_pixels(logits, inputs.camera.size))
    return pixels, concentration(variance, CONFIDENCE_RADIUS * inputs.camera.size[0])


def _encode_scene(encoder: nn.Module | None, inputs: PoseInput) -> Tensor | float:
    return 0.0 if encoder is None or inputs.scene_depth is None else encoder(inputs.scene_depth[:, None])


class DistancePoseNet(PoseNetwork):
    """EgoPW's design: heatmaps give each joint's ray, and a second head its distance along it."""

    ignores_height = True

    @validate_call
    def __init__(
        self, heatmap: dict[str, Any], width: int = 512, encodes_scene: bool = False, refinement_steps: int = 0
    ) -> None:
        super().__init__()
        self.refinement_steps = refinement_steps
        self.heatmap = HeatmapNet(**heatmap)
        self.image_code = nn.Linear(self.heatmap.encoder.channels[-1], width)
        self.heatmap_code = MapEncoder(JOINT_COUNT, width)
        self.scene_code = MapEncoder(1, width) if encodes_scene else None
        self.log_distances = _decoder(width, JOINT_COUNT)

    def forward(self, inputs: PoseInput) -> PoseOutput:
        features, deepest = self.heatmap.features(inputs.images)
        logits = self.heatmap.output(features).float()
        pixels, confidence = _read_heatmaps(logits, inputs)
        code = self.image_code(deepest.mean((2, 3))) + self.heatmap_code(_peaks(logits))
        distances = (self.log_distances(code + _encode_scene(self.scene_code, inputs)).float() - 0.5).exp()
        joints = inputs.camera.rays(pixels) * distances[..., None]
        if self.refinement_steps and not self.training and inputs.scene_depth is not None:
            joints = refine_against_scene(joints, inputs.scene_depth, inputs.camera, self.refinement_steps)
        return PoseOutput(joints, confidence, heatmap_logits=logits)


class AutoencoderPoseNet(PoseNetwork):
    """xR-EgoPose's design: a short code of the heatmaps is decoded to the pose, and back to heatmaps."""

    ignores_height = True

    @validate_call
    def __init__(self, heatmap: dict[str, Any], width: int = 512, code: int = 50) -> None:
        super().__init__()
        self.heatmap = HeatmapNet(**heatmap).requires_grad_(False)
        self.heatmap_code = MapEncoder(JOINT_COUNT, width)
        self.scene_code = MapEncoder(1, width)
        self.bottleneck = _decoder(width, code)
        self.pose = nn.Sequential(nn.Linear(code, width), _decoder(width, JOINT_COUNT * 3))
        self.reconstruction = nn.Sequential(
            nn.Linear(code, 64 * _POOLED_SIDE**2),
            nn.Unflatten(1, (64, _POOLED_SIDE, _POOLED_SIDE)),
            nn.ReLU(),
            nn.ConvTranspose2d(64, 32, 4, 2, 1),
            nn.ReLU(),
            nn.ConvTranspose2d(32, JOINT_COUNT, 4, 2, 1),
        )

    def forward(self, inputs: PoseInput) -> PoseOutput:
        logits = self.heatmap(inputs.images)
        code = self.bottleneck(self.heatmap_code(_peaks(logits)) + _encode_scene(self.scene_code, inputs))
        rebuilt = functional.interpolate(self.reconstruction(code).float(), logits.shape[2:], mode="bilinear")
        joints = self.pose(code).float().unflatten(1, (JOINT_COUNT, 3))
        return PoseOutput(joints, _read_heatmaps(logits, inputs)[1], heatmap_logits=rebuilt)


def _peaks(logits: Tensor) -> Tensor:
    """Heatmaps scaled to a maximum of 1."""
    return (logits - logits.amax((2, 3), keepdim=True)).exp()


class MeanPose(PoseNetwork):
    """Ignores the image, and answers with the mean of its training poses."""

    ignores_height = True
    joints: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("joints", torch.zeros(JOINT_COUNT, 3))

    def forward(self, inputs: PoseInput) -> PoseOutput:
        joints = self.joints.expand(len(inputs.images), -1, -1)
        return PoseOutput(joints, torch.zeros_like(joints[..., 0]))
