"""3D joints, from the image and whichever depth map the model takes."""

from torch import Tensor

from egopose.datasets.sample import UNLABELLED, Batch
from egopose.evaluation.pose_metrics import POSE_METRICS
from egopose.geometry.camera import Size
from egopose.models.card import SCENE_PARTS, Architecture
from egopose.models.pipeline import SceneMaps
from egopose.networks.pose import PoseOutput
from egopose.training.config import StageName
from egopose.training.losses import heatmap_loss, volume_loss
from egopose.training.stages.base import Needs, Stage, Validation
from egopose.viz.skeleton import draw_skeleton


class PoseStage(Stage):
    metric_names = ("mpjpe", "pa_mpjpe")

    @staticmethod
    def needs(architecture: Architecture) -> Needs:
        after: tuple[StageName, ...] = SCENE_PARTS[architecture.scene_input]
        return Needs("pose", ("joints",), after + (("heatmap",) if "heatmap" in architecture.parts else ()))

    def depth_size(self) -> Size:
        side = self.pipeline.architecture.parts["pose"].scene_side
        return side, side

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        output = self._predict(batch, self._training_scene(batch))
        terms = {
            "joints": (output.joints - batch.joints).abs().mean(),
            "distance": (output.joints - batch.joints).norm(dim=-1).mean(),
        }
        if output.volume_logits is not None and output.grid is not None:
            terms["volume"] = volume_loss(output.volume_logits, batch.joints, output.grid)
        if output.heatmap_logits is not None:
            terms["heatmap"] = heatmap_loss(output.heatmap_logits, batch.joints, batch.camera)
        return terms

    def validate(self, batch: Batch) -> Validation:
        """Always from the predicted scene, as at test time."""
        joints = self._predict(batch, self.pipeline.scene(batch.image)).joints
        both = batch.camera.project(joints), batch.camera.project(batch.joints)
        return Validation(
            {
                name: POSE_METRICS[name](joints.cpu(), batch.joints.cpu()).mean(-1).float().to(self.device)
                for name in self.metric_names
            },
            lambda n: [draw_skeleton(batch.image[n], pixels[n]) for pixels in both],
        )

    def _predict(self, batch: Batch, scene: SceneMaps) -> PoseOutput:
        return self.pipeline.pose(batch.image, batch.camera, scene, batch.body_height)

    def _training_scene(self, batch: Batch) -> SceneMaps:
        """The labels if the recipe asks for them and every frame has them, else the earlier stages' maps."""
        kind = self.pipeline.architecture.scene_input
        if kind == "none":
            return SceneMaps()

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
        return Needs("pose", ("joints",), after=("pose",))
