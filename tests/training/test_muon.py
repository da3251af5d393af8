import copy

import pytest
import timm
import torch
from torch import nn

from egopose.training.muon import Muon, orthogonalised


def test_its_steps_are_those_of_timms_muon():
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 40, 3), nn.Conv2d(40, 8, 1), nn.Conv2d(8, 40, 1), nn.Conv2d(40, 8, 1)]
    start = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    optimisers = [
        Muon([{"params": ours.parameters(), "lr": 0.01}], 0.1),
        timm.optim.Muon(theirs.parameters(), 0.01, 0.1, nesterov=True),
    ]
    for _ in range(4):
        for pair in zip(ours.parameters(), theirs.parameters(), strict=True):
            pair[0].grad = torch.randn_like(pair[0])
            pair[1].grad = pair[0].grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for first, our, their in zip(start, ours, theirs, strict=True):
        assert (our.weight - their.weight).norm() < 0.05 * (their.weight - first.weight).norm()
        assert not torch.equal(our.bias, first.bias)


@pytest.mark.parametrize("pads", [False, True])
def test_matrices_of_any_size_become_orthogonal(pads):
    torch.manual_seed(0)
    matrices = [torch.randn(shape) for shape in [(5, 70), (90, 20), (20, 90), (30, 100)]]
    for matrix, found in zip(matrices, orthogonalised(matrices, pads), strict=True):
        left, _, right = torch.linalg.svd(matrix, full_matrices=False)
        assert (found - left @ right).norm() < 0.15 * found.norm()
