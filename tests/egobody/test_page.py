import shutil
from pathlib import Path

import numpy as np

from egopose.datasets.registry import open_dataset
from tests.egobody.test_release import true_bodies
from tests.pages import blocks, commands
from tests.synthesis.test_sources import write_amass


def test_the_egobody_page_runs(cli, release):
    """As written, but for shorter training. These recordings are too short for PSKL, which says so."""
    shutil.copytree(release, "data/egobody")
    recording = next(open_dataset("egobody").recordings("test"))
    frames, _, vertices = true_bodies(release)
    np.savez("method.npz", frames=[frame.name for frame in frames], vertices=vertices)
    rows = [f"{recording.name},master,3,0,{worker},nose,10,20\n" for worker in range(3)]
    Path("marks.csv").write_text("recording,view,frame,body,worker,joint,u,v\n" + "".join(rows))
    write_amass(Path("AMASS/a/b.npz"))
    shorter = [
        "trainer.max_steps=1",
        "recipes.interactee.batch_size=2",
        "recipes.interactee.imagenet=false",
        "logger=csv",
    ]
    for command in commands("egobody.md"):
        extra = (
            shorter + ["+data.options.render.frames=15"] * ("data=egobody" not in command)
            if command[0] == "train"
            else []
        )
        finished = cli(
            *(recording.name if word == "RECORDING" else word for word in command), *extra, ok="--amass" not in command
        )
    assert finished.fails_with("PSKL needs 100 frames") and len(list(Path("checkpoints").iterdir())) == 2
    exec(blocks("egobody.md", "python")[0], names := {})
    assert names["pixels"].shape == (24, 2)
