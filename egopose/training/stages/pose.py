"""3D joints, from the image and whichever depth map the model takes."""

from dataclasses import replace

import torch
from torch import Tensor

from egopose.datasets.sample import UNLABELLED, Batch, Label
from egopose.evaluation.map_metrics import depth_errors, mask_iou
from egopose.evaluation.scores import score_poses
from egopose.geometry.camera import Size
from egopose.geometry.sampling import map_size, resize_maps
from egopose.models.card import SCENE_PARTS, Architecture
from egopose.models.pipeline import SceneMaps
from egopose.training.config import StageName
from egopose.training.pose_losses import pose_losses
from egopose.training.stages.base import Needs, Stage, Validation
from egopose.viz.maps import colour_depth
from egopose.viz.skeleton import draw_skeleton


class PoseStage(Stage):
    metric_names = ("mpjpe", "pa_mpjpe", "iou", "abs_rel")

    @staticmethod
    def needs(architecture: Architecture) -> Needs:
        after: tuple[StageName, ...] = SCENE_PARTS[architecture.scene_input]
        # A network with mask and depth outputs also learns from frames that have no pose.
        labels: tuple[Label, ...] = () if architecture.scene_input == "own" else ("joints",)
        return Needs("pose", labels, after + (("heatmap",) if "heatmap" in architecture.parts else ()))

    def depth_size(self) -> Size:
        side = self.pipeline.architecture.parts["pose"].scene_side
        return side, side

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        heights = batch.body_height * _lot(batch, self.recipe.height_share)
        return pose_losses(self.pipeline.pose(batch.image, batch.camera, self._training_scene(batch), heights), batch)

    def validate(self, batch: Batch) -> Validation:
        """As at test time: from the predicted scene, and without the wearer's height."""
        output, scene = self.pipeline(batch.image, batch.camera, SceneMaps())
        poses = output.joints.numpy(force=True), batch.joints.numpy(force=True)
        errors = score_poses(*poses, ["mpjpe", "pa_mpjpe"])
        metrics = {name: batch.joints.new_tensor(values.mean(1)) for name, values in errors.items()}
        if scene.mask is not None:
            labelled = resize_maps(batch.mask, map_size(scene.mask))
            metrics["iou"] = mask_iou(scene.mask & (labelled != UNLABELLED), (labelled > 0) & (labelled != UNLABELLED))
        if scene.scene_depth is not None:
            metrics |= depth_errors(scene.scene_depth, resize_maps(batch.scene_depth, map_size(scene.scene_depth)))
        pixels = batch.camera.project(output.joints), batch.camera.project(batch.joints.nan_to_num())
        depths = () if scene.scene_depth is None else (scene.scene_depth, batch.scene_depth)
        return Validation(
            metrics,
            lambda n: [*(draw_skeleton(batch.image[n], p[n]) for p in pixels), *(colour_depth(d[n]) for d in depths)],
        )

    def _training_scene(self, batch: Batch) -> SceneMaps:
        """The labels if the recipe asks for them and every frame has them, else the earlier stages' maps."""
        kind = self.pipeline.architecture.scene_input
        if kind == "none":
            return SceneMaps()
        if kind == "own":
            return SceneMaps(scene_depth=batch.scene_depth * _lot(batch, self.recipe.scene_share)[:, None, None])

        def if_all_have(label: Tensor, known: Tensor) -> Tensor | None:
            return label if known.flatten(1).any(1).all() else None

        body = (batch.mask > 0) & (batch.mask != UNLABELLED)
        labels = SceneMaps(
            if_all_have(body, batch.mask != UNLABELLED),
            if_all_have(batch.depth_with_body, batch.depth_with_body > 0),
            if_all_have(batch.scene_depth, batch.scene_depth > 0),
        )
        if self.recipe.scene_from == "labels" and labels.pose_input(kind) is not None:
            return labels
        return self.pipeline.scene(batch.image)


class FinetuneStage(PoseStage):
    """More pose training, on other data: the paper's last step, on SceneEgo's own training split."""

    @staticmethod
    def needs(architecture: Architecture) -> Needs:
        return replace(PoseStage.needs(architecture), after=("pose",))


def _lot(batch: Batch, share: float) -> Tensor:
    """Which frames get a hint."""
    return torch.rand(len(batch.image), device=batch.image.device) < share
