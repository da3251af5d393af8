"""SceneEgo's pose network: image features and scene occupancy meet in a cube of voxels."""

from typing import Any

import torch
from jaxtyping import Float
from pydantic import validate_call
from torch import Tensor, nn

from egopose.geometry import released
from egopose.geometry.depth import depth_to_points
from egopose.geometry.sampling import concentration, lift_features, soft_argmax
from egopose.geometry.skeleton import JOINT_COUNT
from egopose.geometry.voxels import VoxelGrid
from egopose.networks.heatmap import HeatmapNet
from egopose.networks.pose import PoseInput, PoseNetwork, PoseOutput
from egopose.networks.v2v import V2V

CONFIDENCE_RADIUS = 0.15


class VoxelPoseNet(PoseNetwork):
    ignores_height = True
    points: Tensor

    @validate_call
    def __init__(
        self,
        heatmap: dict[str, Any],
        features: int = 32,
        side: float = 2.4,
        resolution: int = 64,
        widths: tuple[int, ...] = (32, 64, 128, 128, 128, 128),
        stem_kernel: int = 7,
        light: bool = False,
        intersection: bool = True,
        grid_spans_corners: bool = False,
        lift_from_full_frame: bool = False,
        squeeze_depth: bool = False,
    ) -> None:
        """The last three are quirks of the released weights; see `egopose.geometry.released`."""
        super().__init__()
        if resolution % 2 ** (len(widths) - 1) or not 0 < resolution <= 256:
            raise ValueError(f"resolution must be a multiple of {2 ** (len(widths) - 1)}, up to 256")
        self.intersection, self.squeeze_depth = intersection, squeeze_depth
        self.lift = released.lift_features if lift_from_full_frame else lift_features
        self.grid = VoxelGrid(side, resolution, grid_spans_corners)
        self.occupancy_grid = VoxelGrid(side, resolution)
        self.register_buffer("points", self.grid.points(), persistent=False)
        self.heatmap = HeatmapNet(**heatmap)
        self.heatmap.output.requires_grad_(False)  # kept from pre-training, and not used here
        self.reduce = nn.Conv2d(self.heatmap.width, features, 1)
        self.v2v = V2V(features * (1 + intersection) + 1, JOINT_COUNT, widths, stem_kernel, light)

    def forward(self, inputs: PoseInput) -> PoseOutput:
        features = self.reduce(self.heatmap.features(inputs.images)[0])
        body = self.lift(features, inputs.camera, self.points.expand(len(features), -1, -1))
        # Channels go last before the volumes are joined, which is the layout that 3D convolutions want.
        body = body.transpose(1, 2).to(features.dtype).unflatten(1, self.grid.shape)
        body = body.contiguous() if self.intersection else body
        scene = torch.zeros_like(body[..., 0]) if inputs.scene_depth is None else self._occupancy(inputs)
        scene = scene[..., None].to(body.dtype)
        volume = torch.cat([body, body * scene, scene] if self.intersection else [body, scene], -1)
        logits = self.v2v(volume).flatten(2).contiguous().float()
        joints, variance = soft_argmax(logits, self.points)
        return PoseOutput(joints, concentration(variance, CONFIDENCE_RADIUS), volume_logits=logits, grid=self.grid)

    def _occupancy(self, inputs: PoseInput) -> Float[Tensor, "batch x y z"]:
        assert inputs.scene_depth is not None
        to_points = released.squeezed_depth_to_points if self.squeeze_depth else depth_to_points
        return self.occupancy_grid.voxelise(*to_points(inputs.scene_depth, inputs.camera))
