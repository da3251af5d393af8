"""2D pre-training of the pose network's backbone."""

import torch
from torch import Tensor

from egopose.datasets.sample import Batch
from egopose.geometry.sampling import cell_pixels, soft_argmax
from egopose.models.card import Architecture
from egopose.training.losses import heatmap_loss
from egopose.training.stages.base import Needs, Stage, Validation
from egopose.viz.skeleton import draw_skeleton


class HeatmapStage(Stage):
    metric_names = ("error_percent_of_width",)

    @staticmethod
    def needs(architecture: Architecture) -> Needs:
        return Needs("heatmap", ("joints",))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"heatmap": heatmap_loss(self.pipeline.run("heatmap", batch.image), batch.joints, batch.camera)}

    def validate(self, batch: Batch) -> Validation:
        logits, camera = self.pipeline.run("heatmap", batch.image), batch.camera
        both = soft_argmax(logits.flatten(2), cell_pixels(logits, camera.size))[0], camera.project(batch.joints)
        errors = (both[0] - both[1]).norm(dim=-1).where(camera.sees(batch.joints), torch.nan)
        return Validation(
            {"error_percent_of_width": 100 * errors.nanmean(1) / camera.size[0]},
            lambda n: [draw_skeleton(batch.image[n], pixels[n]) for pixels in both],
        )
