import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from egopose.synthesis.egobody import synthesize_egobody
from tests.pages import PROJECT
from tests.training.shortcuts import quick


def command_for(data, *overrides):
    settings = [setting.replace("batch_size=2", "batch_size=4") for setting in quick(data, ".")]
    return [sys.executable, PROJECT / "train.py", *settings, "trainer.accelerator=cpu", *overrides]


def train_as_two_nodes(data, *overrides):
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "OMP_NUM_THREADS": "1"}
    command = command_for(data, "trainer.num_nodes=2", *overrides)
    nodes = [subprocess.Popen(command, env=os.environ | meeting | {"NODE_RANK": rank}) for rank in "01"]
    try:
        assert [node.wait(200) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.kill()


def train_in_two(data, *overrides):
    command = command_for(data, "trainer.devices=2", *overrides)
    finished = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert finished.returncode == 0 and finished.stdout.count("The model is in") == 1, finished.stderr
    return [json.loads(file.read_text()) for file in Path("checkpoints").glob("*/card.json")]


def test_the_papers_stages_train_in_two_processes(synthetic):
    cards = train_in_two(synthetic, "stage=all", "recipes.finetune.steps=2")
    assert len(cards) == len(list(Path("checkpoints").iterdir())) == 6
    assert max(len(card["checksums"]) for card in cards) == 4


def test_the_other_models_train_in_two_processes(synthetic):
    train_as_two_nodes(synthetic, "model=realtime", "recipes.pose.image_side=64")
    cards = train_in_two(synthetic, "stage=direct_depth")
    assert sorted(part for card in cards for part in card["checksums"]) == ["direct_depth", "pose"]


def test_validation_in_two_processes_counts_each_frame_once(cli):
    """Five frames split unevenly. The weights barely move, so one process must find the same error."""
    synthesize_egobody(Path("set"), workers=1, frames=15, height=90)
    settings = (
        "stage=interactee",
        "trainer.validation_frames=5",
        "trainer.precision=32",
        "recipes.interactee.optimizer.lr=1e-12",
    )
    (two,) = train_in_two("set", *settings)
    cli("train", *quick("set", "one"), *settings)
    one = json.loads(next(Path("one/checkpoints").glob("*/card.json")).read_text())
    assert two["provenance"]["interactee"]["validation"] == pytest.approx(
        one["provenance"]["interactee"]["validation"], rel=1e-5
    )


def test_evaluation_in_two_processes_equals_one(cli, synthetic):
    reports = []
    for processes in (1, 2):
        cli("eval", "--root", synthetic, "--split", "train", "--processes", processes, "--json", "r.json")
        reports.append(json.loads(Path("r.json").read_text()))
    assert reports[0]["frames"] == 36 and reports[1] == reports[0]
