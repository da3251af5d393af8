"""The wearer's mask."""

from torch import Tensor

from egopose.datasets.sample import UNLABELLED, Batch
from egopose.evaluation.map_metrics import mask_iou
from egopose.models.card import Architecture
from egopose.training.losses import segmentation_loss
from egopose.training.stages.base import Needs, Stage, Validation
from egopose.viz.maps import tint_mask


class SegmentationStage(Stage):
    metric_names = ("iou",)

    @staticmethod
    def needs(architecture: Architecture) -> Needs:
        return Needs("segmentation", ("mask",))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"mask": segmentation_loss(self.pipeline.run("segmentation", batch.image), batch.mask)}

    def validate(self, batch: Batch) -> Validation:
        labelled = batch.mask != UNLABELLED
        masks = self.pipeline.mask(batch.image) & labelled, (batch.mask > 0) & labelled
        return Validation({"iou": mask_iou(*masks)}, lambda n: [tint_mask(batch.image[n], mask[n]) for mask in masks])
