"""Optimisers and learning-rate schedules."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from torch import nn, optim

from egopose.errors import EgoposeError
from egopose.training.config import Optimiser
from egopose.training.muon import Muon

WARM_UP_SHARE = 0.04


def learning_rates(parts: nn.Module, settings: Optimiser) -> dict[str, float]:
    """By parameter name."""
    prefixes = {prefix.replace("/", "."): rate for prefix, rate in (settings.lr_by_prefix or {}).items()}
    names = [name for name, _ in parts.named_parameters()]
    for prefix in prefixes:
        if names and not any(name.startswith(prefix) for name in names):
            raise EgoposeError(f"lr_by_prefix names {prefix!r}, and no parameter starts so; one is {names[0]!r}.")
    rates = {"": settings.lr} | prefixes
    return {name: rates[max(filter(name.startswith, rates), key=len)] for name in names}


def build_optimiser(
    parts: nn.Module, settings: Optimiser, steps: int, time_spent: Callable[[], float] = lambda: 0.0
) -> tuple[optim.Optimizer, optim.lr_scheduler.LambdaLR]:
    """`time_spent` is the share of a limit on time that has gone."""
    rates = learning_rates(parts, settings)
    by_rate = defaultdict(list)
    for name, parameter in parts.named_parameters():
        if parameter.requires_grad:
            by_rate[rates[name]].append(parameter)
    kinds: dict[str, Callable[..., optim.Optimizer]] = {
        "adam": partial(optim.Adam, fused=True),
        "adamw": partial(optim.AdamW, fused=True),
        "adadelta": partial(optim.Adadelta, foreach=True),
        "muon": Muon,
        "sgd": partial(optim.SGD, momentum=settings.momentum),
    }
    optimiser = kinds[settings.name](
        [{"params": group, "lr": rate} for rate, group in by_rate.items()], weight_decay=settings.weight_decay
    )
    return optimiser, optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: rate_factor(settings.schedule, step, steps, time_spent())
    )


def rate_factor(schedule: str, step: int, steps: int, time_spent: float = 0.0) -> float:
    done = min(max(step / steps, time_spent), 1.0)
    warmth = min(max((step + 1) / steps, time_spent) / WARM_UP_SHARE, 1.0)
    match schedule:
        case "warm":
            return warmth
        case "cosine":
            return warmth * (1 + math.cos(math.pi * done)) / 2
        case "step":  # Hu et al.: a tenth after each quarter
            return 0.1 ** min(int(4 * done), 3)
        case "poly":  # HRNet on LIP
            return (1 - done) ** 0.9
    return 1.0
