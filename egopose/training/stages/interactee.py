"""EgoBody's task: the body of the person whom the wearer looks at."""

from copy import deepcopy

import roma
import torch
from torch import Tensor

from egopose.bodies.registry import body_model
from egopose.datasets.sample import Batch
from egopose.evaluation.body_metrics import pelvis_aligned
from egopose.evaluation.pose_metrics import pa_mpjpe
from egopose.models.card import Architecture
from egopose.models.pipeline import Pipeline
from egopose.networks.body_regressor import BodyEstimate
from egopose.training.config import Recipe
from egopose.training.stages.base import Needs, Stage, Validation
from egopose.viz.skeleton import draw_body


class InteracteeStage(Stage):
    metric_names = ("pelvis_mpjpe", "pa_mpjpe")

    def __init__(self, pipeline: Pipeline, recipe: Recipe) -> None:
        super().__init__(pipeline, recipe)
        # Not a submodule, so that no checkpoint holds a licensed model; and a copy, since it moves to the GPU.
        self._body_models = [deepcopy(body_model(str(pipeline.parts["interactee"].body_model)))]

    @staticmethod
    def needs(architecture: Architecture) -> Needs:
        return Needs("interactee", ("body",))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        (estimate, joints), truth = self._predict(batch), batch.body
        assert truth is not None
        turns = roma.rotvec_to_rotmat(truth.rotations)
        offsets = (batch.camera.project(joints) - batch.camera.project(truth.joints)) / batch.camera.size[0]
        return {
            "joints": pelvis_aligned(joints, truth.joints).float().mean() / 1000,
            "rotations": (estimate.rotations - turns).abs().mean(),
            "orientation": (estimate.rotations - turns)[:, 0].abs().mean(),
            "shape": (estimate.shape - truth.shape).square().mean(),
            "pixels": offsets.abs().clamp(max=1).mean(),
            "distance": (estimate.pelvis.norm(dim=-1) / truth.joints[:, 0].norm(dim=-1)).log().abs().mean(),
        }

    def validate(self, batch: Batch) -> Validation:
        assert batch.body is not None
        both = self._predict(batch)[1], batch.body.joints
        return Validation(
            {"pelvis_mpjpe": pelvis_aligned(*both).mean(1).float(), "pa_mpjpe": pa_mpjpe(*both).mean(1).float()},
            lambda n: [draw_body(batch.image[n], batch.camera.project(joints)[n]) for joints in both],
        )

    def _predict(self, batch: Batch) -> tuple[BodyEstimate, Tensor]:
        estimate = self.pipeline.body(batch.image, batch.camera)
        no_vertices = torch.zeros(0, dtype=torch.long, device=self.device)
        joints = self._body_models[0].to(self.device)(estimate.rotations, estimate.shape, no_vertices).joints
        return estimate, joints - joints[:, :1] + estimate.pelvis[:, None]
