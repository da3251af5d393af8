import pytest
import torch
from torch import nn

from egopose.training.config import Optimiser
from egopose.training.optimisation import build_optimiser


def after_steps(steps, gradient, **settings):
    """Three weights that start at 1."""
    parts = nn.ParameterDict({name: nn.Parameter(torch.ones(1)) for name in ("body", "head", "head_top")})
    optimiser, _ = build_optimiser(parts, Optimiser(lr=0.1, **settings), steps)
    for _ in range(steps):
        for weight in parts.values():
            weight.grad = torch.full_like(weight, gradient)
        optimiser.step()
    return [weight.item() for weight in parts.values()]


def test_each_weight_moves_at_the_rate_of_its_longest_prefix():
    assert after_steps(1, 1, name="sgd", lr_by_prefix={"head": 0.2, "head_": 0.3}) == pytest.approx([0.9, 0.8, 0.7])


def test_sgd_has_its_momentum():
    assert after_steps(2, 1, name="sgd", momentum=0.5) == pytest.approx([1 - 0.1 - 0.15] * 3)


@pytest.mark.parametrize(("name", "expected"), [("sgd", 0.95), ("adamw", 0.95), ("muon", 0.95), ("adam", 0.9)])
def test_weights_decay_and_only_adam_normalises_the_decay(name, expected):
    assert after_steps(1, 0, name=name, weight_decay=0.5) == pytest.approx([expected] * 3)
