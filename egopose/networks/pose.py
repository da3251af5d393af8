"""What every pose network takes and gives."""

from dataclasses import dataclass

from jaxtyping import Float
from torch import Tensor, nn

from egopose.geometry.camera import Camera
from egopose.geometry.voxels import VoxelGrid
from egopose.networks.backbone import Images


@dataclass(frozen=True)
class PoseInput:
    images: Images
    """Normalised."""
    camera: Camera
    """Of the images; one for all, or batched."""
    scene_depth: Float[Tensor, "batch rows columns"] | None = None
    body_height: Float[Tensor, "batch"] | None = None
    """Metres, with 0 for unknown."""


@dataclass(frozen=True)
class PoseOutput:
    """The pose stage supervises whichever of the optional fields a network fills in."""

    joints: Float[Tensor, "batch 15 3"]
    confidence: Float[Tensor, "batch 15"]
    heatmap_logits: Float[Tensor, "batch 15 rows columns"] | None = None
    volume_logits: Float[Tensor, "batch 15 voxels"] | None = None
    grid: VoxelGrid | None = None
    first_joints: Float[Tensor, "batch 15 3"] | None = None
    """Before the network looked at the scene."""
    confidence_logits: Float[Tensor, "batch 15"] | None = None
    mask_logits: Float[Tensor, "batch height width"] | None = None
    scene_depth: Float[Tensor, "batch height width"] | None = None
    body_depth: Float[Tensor, "batch height width"] | None = None
    """Of the wearer's surface; it means nothing off the mask."""
    floor: Float[Tensor, "batch 3"] | None = None
    """The point of the floor straight below the camera."""


class PoseNetwork(nn.Module):
    ignores_height = False
    """If so, `eval --height` says that it had no effect."""

    def forward(self, inputs: PoseInput) -> PoseOutput:
        raise NotImplementedError
