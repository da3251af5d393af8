"""Replayed training, with a stand-in for CUDA's graphs that keeps their rules. `test_cuda.py` has the real ones."""

from contextlib import contextmanager, nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from egopose.datasets import warping
from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera
from egopose.training import fitting
from egopose.training.cuda_graphs import REHEARSALS, Replayed
from tests.training.shortcuts import train

aten = torch.ops.aten
BETWEEN_HOST_AND_DEVICE = {aten._local_scalar_dense, aten.lift_fresh, aten.nonzero, aten.equal, aten.is_nonzero}


class Graph(TorchDispatchMode):
    """Replays operators on the memory that they were recorded with, and runs none of the Python between them."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket in BETWEEN_HOST_AND_DEVICE:
            raise RuntimeError(f"{func} cannot be captured")
        result = func(*args, **kwargs or {})
        if not func.is_view and torch.Tag.inplace_view not in func.tags:
            self.calls.append((func, args, kwargs or {}, tree_leaves(result)))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        # Unlike CUDA's, this recording has done the work of the first replay.
        for func, args, kwargs, results in self.calls if self.replays > 1 else ():
            for old, new in zip(results, tree_leaves(func(*args, **kwargs)), strict=True):
                if isinstance(old, torch.Tensor):
                    old.copy_(new)


@pytest.fixture
def graphs(monkeypatch):
    """The graphs that were recorded."""
    recorded = []

    @contextmanager
    def capture(graph, **options):
        with graph:
            yield
        recorded.append(graph)

    stand_ins = {"CUDAGraph": Graph, "graph": capture, "stream": nullcontext}
    for name, value in (stand_ins | dict.fromkeys(("Stream", "synchronize"), lambda: None)).items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(fitting, "_suits_cuda_graphs", lambda settings: True)
    monkeypatch.setattr(warping, "warp_with_opencv", warping.warp_with_torch)
    monkeypatch.setattr(Camera, "pixel_rays", Camera._all_rays)
    return recorded


def test_replayed_training_gives_the_same_weights(synthetic, tmp_path, graphs):
    settings = ("model=realtime_light", f"trainer.max_steps={REHEARSALS + 3}", "trainer.precision=32")
    settings += tuple(f"++recipes.pose.augment.{change}=0.5" for change in ("hue", "patches", "detail"))
    ours, theirs = (
        train(synthetic, tmp_path / mode, *settings, f"trainer.cuda_graphs={mode}").state("pose")
        for mode in ("true", "false")
    )
    assert len(graphs) == 3  # augmentation, the step, and Muon
    torch.testing.assert_close(ours, theirs)


def test_each_shape_has_its_own_recording(graphs):
    scaled = Replayed(lambda values: values[..., [1, 0]] * values.new_tensor([10, 1]))
    for number in range(2 * (REHEARSALS + 2)):
        rows = 1 + number % 2
        assert scaled(torch.tensor([[number, 1]] * rows)).tolist() == [[10, number]] * rows
    assert len(graphs) == 2


def test_a_step_that_reads_values_is_refused(graphs):
    steered = Replayed(lambda values: values if values.sum() > 0 else -values)
    with pytest.raises(EgoposeError, match="cuda_graphs=false"):
        for _ in range(REHEARSALS + 1):
            steered(torch.ones(2))
