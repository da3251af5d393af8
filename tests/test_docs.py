import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

from egopose.cli.app import app
from egopose.io.images import write_image
from egopose.io.video import video_writer
from egopose.training.config import compose_config
from tests.capture.rendered_boards import board_poses, wide_lens
from tests.capture.test_calibration import film
from tests.pages import PROJECT, blocks, commands
from tests.training.shortcuts import quick

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_documented_command_parses(page):
    Path("configs/experiment").mkdir(parents=True)
    Path("configs/experiment/mine.yaml").write_text(blocks("extending.md", "yaml")[0])
    for name, *arguments in commands(page):
        command = get_command(app).commands[name]
        command = command.commands[arguments.pop(0)] if hasattr(command, "commands") else command
        parsed = command.make_context(name, arguments).params
        assert name not in ("train", "ablation") or compose_config(parsed["overrides"] or [])


def test_every_promise_names_a_test():
    tests = "".join(file.read_text() for file in PROJECT.glob("tests/**/test_*.py"))
    for name in re.findall(r"`(test_\w+)`", (PROJECT / "docs/promises.md").read_text()):
        assert f"def {name}(" in tests


def test_the_python_page_runs(samples, capsys):
    write_image(Path("frame.jpg"), samples[0].image)
    with video_writer(Path("walk.mp4")) as write:
        write(samples[0].image, 0)
    exec(blocks("python.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("0.0 tensor([")


def test_the_camera_tutorial_runs(cli, samples, bundled):
    """As written, but for a shorter adaptation."""
    from egopose.capture.boards import Board
    from egopose.geometry.resampling import resample

    lens = wide_lens(0.75)
    film(Board(9, 6), lens, board_poses(np.random.default_rng(1), 16))
    with video_writer(Path("walk.mp4")) as write:
        for number, sample in enumerate(samples[:4]):
            write(resample(sample.image, sample.camera, lens, smooth=True), number / 25)
    shorter = ["--frames=9", "trainer.max_steps=1", "recipes.pose.batch_size=2", "sources.empty_rooms.options.frames=3"]
    for command in commands("your-camera.md"):
        cli(*command, *shorter * (command[0] == "adapt"))
    assert {"overlay.mp4", "poses.bvh", "view.html"} <= {file.name for file in Path("walk").iterdir()}
    assert np.abs(np.load("walk/poses.npz")["joints"][0] - samples[0].joints).mean() < 0.15


def test_the_extension_example_runs(cli, synthetic, tmp_path, monkeypatch):
    """With two more lines that users' networks have: a trial pass, and a layer under two names."""
    habits = "self.encoder(torch.zeros(2, 3, 32, 32)).pop().sum().item(); self.same = self.head\n\n    def forward"
    Path("my_ideas.py").write_text(blocks("extending.md", "python")[0].replace("def forward", f"    {habits}"))
    Path("configs/experiment").mkdir(parents=True)
    Path("configs/experiment/mine.yaml").write_text(blocks("extending.md", "yaml")[0])
    # What installing the package would leave.
    Path("my_ideas-1.dist-info").mkdir()
    Path("my_ideas-1.dist-info/METADATA").write_text("Name: my_ideas\nVersion: 1\n")
    groups = tomllib.loads(blocks("extending.md", "toml")[0])["project"]["entry-points"]
    lines = [f"[{group}]\n{name} = {target}\n" for group in groups for name, target in groups[group].items()]
    Path("my_ideas-1.dist-info/entry_points.txt").write_text("".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copytree(synthetic, "data/my_lab")

    train, evaluate = commands("extending.md")
    cli(*train, *quick("data/my_lab", tmp_path))
    assert re.search(r"Model: mine.*Data: my_lab.*Frames: 8.*pa_mpjpe", cli(*evaluate).out, re.DOTALL)
