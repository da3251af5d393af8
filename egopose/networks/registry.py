"""Networks by name."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from egopose.errors import EgoposeError, first_problem
from egopose.plugins import find_class

_BUILT_IN = {
    "hu_depth": "egopose.networks.hu_depth:HuDepthNet",
    "hrnet": "egopose.networks.hrnet:HRNetSegmenter",
    "unet": "egopose.networks.inpainting:InpaintingUNet",
    "heatmap": "egopose.networks.heatmap:HeatmapNet",
    "voxel_pose": "egopose.networks.voxel_pose:VoxelPoseNet",
    "realtime": "egopose.networks.realtime:RealtimeNet",
    "distance_pose": "egopose.networks.baselines:DistancePoseNet",
    "autoencoder_pose": "egopose.networks.baselines:AutoencoderPoseNet",
    "body_regressor": "egopose.networks.body_regressor:BodyRegressor",
    "mean_pose": "egopose.networks.baselines:MeanPose",
}


def build_network(name: str, settings: Mapping[str, Any]) -> nn.Module:
    network = find_class("egopose.networks", _BUILT_IN, name, "network")
    try:
        return network(**settings)
    except (ValueError, TypeError) as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else error
        raise EgoposeError(f"The settings of network {name!r} are wrong: {cause}.") from None


def build_unfilled(name: str, settings: Mapping[str, Any]) -> nn.Module:
    """With parameters that have shapes but no memory, for weights that are about to be assigned."""
    if name not in _BUILT_IN:  # a user's constructor may compute with its parameters
        return build_network(name, settings)

    def without_memory(module: nn.Module, key: str, parameter: nn.Parameter) -> Any:
        return nn.Parameter(parameter.to("meta"), parameter.requires_grad)

    with register_module_parameter_registration_hook(without_memory):
        return build_network(name, settings)
