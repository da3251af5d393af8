"""Where a stage's network starts."""

import logging
from collections.abc import Mapping
from textwrap import shorten

from torch import Tensor, nn

from egopose.errors import EgoposeError
from egopose.models.card import PartName, PartSpec
from egopose.models.folder import ModelFolder
from egopose.networks.backbone import Backbone
from egopose.terminal import say
from egopose.training.config import Recipe


def starting_part(start: ModelFolder, part: PartName) -> PartName:
    """Which of its parts gives the first weights. Both depth networks start from the one trained on NYU."""
    return "depth" if part == "direct_depth" and part not in start.card.checksums else part


def require_suitable(start: ModelFolder, part: PartName, spec: PartSpec, key: str) -> None:
    if (source := starting_part(start, part)) not in start.card.checksums:
        raise EgoposeError(f"{key}: {start.path} has no {part} part; choose a model that has.")
    if (channels := start.card.architecture.parts[source].channels) != spec.channels:
        raise EgoposeError(f"{key}: {start.path} sees {channels.upper()}; add model.parts.{part}.channels={channels}.")


def initialise(network: nn.Module, part: PartName, recipe: Recipe, heatmap: nn.Module | None) -> None:
    if recipe.start:
        start = ModelFolder.open(recipe.start)
        _copy_matching(network, start.state(starting_part(start, part)), recipe)
    elif heatmap is not None:
        network.get_submodule("heatmap").load_state_dict(heatmap.state_dict())
    elif recipe.imagenet:
        for backbone in (module for module in network.modules() if isinstance(module, Backbone)):
            _load_imagenet(backbone, part)
    else:
        say(f"The {part} network starts from random weights.")


def _copy_matching(network: nn.Module, start: Mapping[str, Tensor], recipe: Recipe) -> None:
    """All but the odd layer must find its place; LIP's 20-class output, for one, has none in a 2-class network.

    The network may have grown, to twice as many tensors.
    """
    own = network.state_dict()
    matching = {key: value for key, value in start.items() if key in own and own[key].shape == value.shape}
    if len(matching) < max(0.9 * len(start), 0.5 * len(own)):
        raise EgoposeError(
            f"{recipe.start} has {len(start)} tensors and this network {len(own)}, but only {len(matching)} match; "
            "choose the model it was made with."
        )
    network.load_state_dict(matching, strict=False)
    fresh = [key for key in own if key not in matching]
    say(f"Starting from {recipe.start}" + (f"; {len(fresh)} tensors start anew, such as {fresh[0]}" if fresh else ""))


def _load_imagenet(backbone: Backbone, part: PartName) -> None:
    logging.getLogger("timm").setLevel(logging.ERROR)  # it lists the classifier's weights as unexpected
    try:
        backbone.load_imagenet()
    except Exception as error:  # the hub's client has no common base for its failures
        cause = shorten(f"{type(error).__name__}: {error}", 120)
        raise EgoposeError(
            f"Could not fetch the ImageNet weights of {backbone.name} from huggingface.co ({cause}); "
            f"go online once, or pass recipes.{part}.imagenet=false."
        ) from error
