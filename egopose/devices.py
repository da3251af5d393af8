"""Whether PyTorch can use this machine's GPU."""

from functools import cache

import torch

from egopose.terminal import say


@cache
def has_cuda() -> bool:
    """PyTorch also calls a GPU available that is older than all its kernels, and then fails on the first."""
    if not torch.cuda.is_available():
        return False
    # Such as sm_75 or sm_90a. A ROCm build lists none of that kind.
    built = [int(name[3:].rstrip("af")) for name in torch.cuda.get_arch_list() if name.startswith("sm_")]
    major, minor = torch.cuda.get_device_capability(0)
    if too_old := 10 * major + minor < min(built, default=0):
        say(f"This PyTorch has no kernels for the {torch.cuda.get_device_name(0)}; install a build that has to use it.")
    return not too_old
