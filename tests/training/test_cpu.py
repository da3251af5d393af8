import ctypes
import platform

import pytest
import torch

from egopose.networks.v2v import V2V
from egopose.training.cpu import sound_convolutions

M_PERTURB = -6


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's mallopt")
def test_gradients_on_tiny_volumes_read_no_fresh_memory():
    network, mallopt = V2V(4, 15, (16, 16, 16), 3, light=True), ctypes.CDLL(None).mallopt
    mallopt(M_PERTURB, 256)  # every new block is filled with NaN
    try:
        with sound_convolutions(network), torch.autocast("cpu", torch.bfloat16):
            loss = network(torch.randn(2, 8, 8, 8, 4)).float().square().mean()
        loss.backward()
    finally:
        mallopt(M_PERTURB, 0)
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
