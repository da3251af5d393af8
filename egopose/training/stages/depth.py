"""Depth with the body in it, and the ablation's network that predicts the body-free depth directly."""

from torch import Tensor

from egopose.datasets.sample import Batch
from egopose.evaluation.map_metrics import depth_errors
from egopose.geometry.sampling import map_size, resize_maps
from egopose.models.card import Architecture
from egopose.training.losses import hu_depth_losses
from egopose.training.stages.base import Needs, Stage, Validation
from egopose.viz.maps import colour_depth


class DepthStage(Stage):
    metric_names = ("abs_rel", "rmse")

    @staticmethod
    def needs(architecture: Architecture) -> Needs:
        return Needs("depth", ("depth_with_body",))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return hu_depth_losses(*self._predict(batch))

    def validate(self, batch: Batch) -> Validation:
        predicted, truth = self._predict(batch)
        return Validation(
            depth_errors(predicted, truth),
            lambda n: [
                batch.image[n].numpy(force=True),
                colour_depth(predicted[n] * (truth[n] > 0)),
                colour_depth(truth[n]),
            ],
        )

    def _predict(self, batch: Batch) -> tuple[Tensor, Tensor]:
        needs = self.needs(self.pipeline.architecture)
        predicted = self.pipeline.run(needs.trains, batch.image)
        return predicted, resize_maps(getattr(batch, needs.labels[0]), map_size(predicted))


class DirectDepthStage(DepthStage):
    @staticmethod
    def needs(architecture: Architecture) -> Needs:
        return Needs("direct_depth", ("scene_depth",))
