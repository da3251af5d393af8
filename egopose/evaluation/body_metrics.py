"""EgoBody's metrics, in millimetres. PVE, the per-vertex error, is what its paper calls V2V."""

from jaxtyping import Float
from torch import Tensor

from egopose.bodies.model import Bodies
from egopose.errors import choose
from egopose.evaluation.pose_metrics import mpjpe, pa_mpjpe

BODY_METRICS = ("pelvis_mpjpe", "pa_mpjpe", "pelvis_pve", "pa_pve")
_PAPERS_NAMES = {"mpjpe": "pelvis_mpjpe", "v2v": "pelvis_pve", "pa_v2v": "pa_pve"}


def body_metric_names(requested: list[str]) -> list[str]:
    known = dict(zip(BODY_METRICS, BODY_METRICS, strict=True)) | _PAPERS_NAMES
    return list(dict.fromkeys(choose(known, name.lower().replace("-", "_"), "metric") for name in requested))


def pelvis_aligned(predicted: Float[Tensor, "batch joints 3"], truth: Float[Tensor, "batch joints 3"]) -> Tensor:
    return mpjpe(predicted - predicted[:, :1], truth - truth[:, :1])


def body_errors(predicted: Bodies, truth: Bodies) -> dict[str, Float[Tensor, "batch"]]:
    """Those that the two allow. A truth without a pelvis has only some joints, and no vertices."""
    known = truth.joints[0].isfinite().all(-1).nonzero()[:, 0]
    errors = {"pa_mpjpe": pa_mpjpe(predicted.joints[:, known], truth.joints[:, known])}
    if known[0] == 0:
        errors["pelvis_mpjpe"] = pelvis_aligned(predicted.joints[:, known], truth.joints[:, known])
    if truth.vertices.numel() and predicted.vertices.numel():
        errors["pelvis_pve"] = mpjpe(*(bodies.vertices - bodies.joints[:, :1] for bodies in (predicted, truth)))
        errors["pa_pve"] = pa_mpjpe(predicted.vertices, truth.vertices)
    return {name: errors[name].mean(1) for name in BODY_METRICS if name in errors}
