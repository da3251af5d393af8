"""The stages, each with its loss, validation metrics and pictures."""

from egopose.training.config import StageName
from egopose.training.stages.base import Stage
from egopose.training.stages.depth import DepthStage, DirectDepthStage
from egopose.training.stages.heatmap import HeatmapStage
from egopose.training.stages.inpainting import InpaintingStage
from egopose.training.stages.interactee import InteracteeStage
from egopose.training.stages.pose import FinetuneStage, PoseStage
from egopose.training.stages.segmentation import SegmentationStage

STAGES: dict[StageName, type[Stage]] = {
    "depth": DepthStage,
    "segmentation": SegmentationStage,
    "inpainting": InpaintingStage,
    "direct_depth": DirectDepthStage,
    "heatmap": HeatmapStage,
    "pose": PoseStage,
    "finetune": FinetuneStage,
    "interactee": InteracteeStage,
}
