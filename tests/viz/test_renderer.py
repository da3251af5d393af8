import subprocess
import sys
from importlib.util import find_spec

import pytest


@pytest.mark.skipif(not find_spec("triton"), reason="this build of PyTorch has no Triton")
def test_triton_can_be_loaded_after_rendering():
    """As loading a model or making an optimiser does. The order of loading matters, hence a process of its own."""
    script = "from egopose.viz.bodies import BodyRenderer\nwith BodyRenderer(): import triton"
    subprocess.run([sys.executable, "-c", script], check=True)
