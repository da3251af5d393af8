"""Calibrating a learnt confidence on held-out frames. A network is surer of itself on the frames it trained on."""

from collections.abc import Iterable

import torch
from scipy.optimize import minimize
from torch import Tensor

from egopose.datasets.sample import Batch
from egopose.models.pipeline import Pipeline, SceneMaps
from egopose.networks.realtime import RealtimeNet
from egopose.training.pose_losses import CONFIDENT_WITHIN

# As many joints' worth of trust in the network as it is, so that a few frames change little.
_PRIOR = 30.0


@torch.no_grad()
def calibrate_confidence(pipeline: Pipeline, batches: Iterable[Batch], device: torch.device) -> None:
    """Platt's scaling, folded into the weights."""
    network = getattr(pipeline.parts, "pose", None)
    if not isinstance(network, RealtimeNet):
        return
    logits, close = [torch.zeros(0)], [torch.zeros(0)]
    pipeline.to(device).eval()
    for batch in (batch.to(device) for batch in batches):
        output, known = pipeline.pose(batch.image, batch.camera, SceneMaps()), batch.joints.isfinite().all(-1)
        assert output.confidence_logits is not None
        logits.append(output.confidence_logits[known].cpu())
        close.append(((output.joints - batch.joints).norm(dim=-1) < CONFIDENT_WITHIN)[known].float().cpu())
    network.rescale_confidence(*fit_scaling(torch.cat(logits), torch.cat(close)))


def fit_scaling(logits: Tensor, outcomes: Tensor) -> tuple[float, float]:
    """The scale and shift of the logits that best explain the outcomes."""

    def cost(values: tuple[float, float]) -> float:
        scaled = values[0] * logits.double() + values[1]
        entropy = torch.nn.functional.binary_cross_entropy_with_logits(scaled, outcomes.double(), reduction="sum")
        return float(entropy) + _PRIOR / 4 * ((values[0] - 1) ** 2 + values[1] ** 2)

    scale, shift = minimize(cost, (1.0, 0.0)).x
    return float(scale), float(shift)
