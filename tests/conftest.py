import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

import egopose

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.register_profile("long", max_examples=3000, deadline=None, database=None)
settings.load_profile("long" if os.environ.get("EGOPOSE_THOROUGH") else "quick")

# Two test processes share two cores. Nothing may download, or sync to a logged-in W&B.
os.environ |= {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "WANDB_MODE": "offline"}


@pytest.fixture(scope="session", autouse=True)
def graph_cache(tmp_path_factory):
    os.environ["EGOPOSE_CACHE"] = str(tmp_path_factory.mktemp("graphs"))


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def same_draws():
    """Otherwise a test's random weights and inputs would depend on the tests before it."""
    import torch  # only after OMP_NUM_THREADS is set

    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("EGOPOSE_TEST_DATA"):
        pytest.skip("EGOPOSE_TEST_DATA is not set")
    return Path(os.environ["EGOPOSE_TEST_DATA"])


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    """Twelve sequences of four frames: 36 to train, 4 to validate and 8 to test."""
    from egopose.synthesis.generator import synthesize

    root = tmp_path_factory.mktemp("synthetic")
    synthesize(root, 48, seed=5, sequence_frames=4, workers=1)
    return root


@pytest.fixture(scope="session")
def samples(synthetic):
    from egopose.datasets.registry import open_dataset

    reader = open_dataset("synthetic", synthetic)
    return [reader.load(frame) for frame in reader.index("train").frames]


@pytest.fixture(scope="session")
def small_model(synthetic, tmp_path_factory):
    """Every stage of model=small, after two steps."""
    from tests.training.shortcuts import train

    return train(synthetic, tmp_path_factory.mktemp("small"), "stage=all")


@pytest.fixture(scope="session")
def bundled():
    return egopose.load(precision="fp32")


@dataclass
class Finished:
    status: int
    out: str
    err: str

    def fails_with(self, *phrases):
        line = self.err.strip().splitlines()[-1]
        assert self.status and line.startswith("Error:") and all(str(p) in line for p in phrases), self.err
        return True


@pytest.fixture
def cli(capsys):
    from egopose.cli.app import main

    def run(*arguments, ok=True):
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        signal.signal(signal.SIGTERM, handler)
        finished = Finished(stop.value.code, *capsys.readouterr())
        assert not ok or finished.status == 0, finished.err + finished.out
        return finished

    return run


def pytest_collection_modifyitems(items):
    """The slowest files first, so that no worker is left alone with one at the end."""
    slowest = ("scale_out", "recipes", "nothing_is_lost", "nothing_gets_in_or_out", "paper_model", "runs")
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in slowest)
