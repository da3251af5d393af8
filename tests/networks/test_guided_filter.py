import pytest
import torch
from torch.nn import functional

from egopose.networks.guided_filter import enlarge_along_edges
from egopose.networks.layers import enlarge


@pytest.mark.parametrize("seed", range(5))
def test_a_blurred_outline_moves_to_the_edge_in_the_image(seed):
    torch.manual_seed(seed)
    truth = enlarge(torch.randn(1, 1, 16, 24), (64, 96)) > 0
    images = torch.where(truth, 0.5 + torch.rand(1, 3, 1, 1), -torch.rand(1, 3, 1, 1)) + 0.03 * torch.randn(
        1, 3, 64, 96
    )
    coarse = functional.avg_pool2d(functional.avg_pool2d(8.0 * truth - 4, 3, 1, 1), 2)
    plain, guided = enlarge(coarse, (64, 96))[:, 0], enlarge_along_edges(coarse[:, 0], images)
    assert ((guided > 0) != truth[:, 0]).sum() < 0.5 * ((plain > 0) != truth[:, 0]).sum()


@pytest.mark.parametrize("logit", [-0.5, 3.0])
def test_a_pattern_in_the_image_draws_no_outline_of_its_own(logit):
    torch.manual_seed(0)
    found = enlarge_along_edges(torch.full((2, 16, 16), logit), torch.randn(2, 3, 32, 32))
    torch.testing.assert_close(found, torch.full((2, 32, 32), logit), atol=1e-3, rtol=0)
