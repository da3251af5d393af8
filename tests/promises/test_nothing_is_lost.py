import os
import random
import re
import signal
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from egopose.datasets import cache
from egopose.datasets.registry import open_dataset
from egopose.io.records import write_json
from egopose.models.framing import Framing
from tests.promises.processes import no_privileges, run, small_disk
from tests.training.shortcuts import quick

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and capabilities")
KILLS = 20 if os.environ.get("EGOPOSE_THOROUGH") else 2


def fill_cache(root):
    cache._CHUNK = 5
    reader = open_dataset("synthetic", root)
    size = cache.TrainingSize(Framing("lens", reader.camera), (256, 256), (128, 128))
    frames = cache.FrameCache(Path("cache"), reader).fill(reader.index("train"), size)
    write_json(
        Path("result.json"),
        ([[int(s.image.sum()), float(s.scene_depth.sum())] for s in map(frames.__getitem__, range(36))]),
    )


def files_in(folder, *suffixes):
    files = (f for f in folder.rglob("*") if f.suffix in suffixes and "/." not in f"/{f.relative_to(folder)}")
    return {file.relative_to(folder): file.read_bytes() for file in files}


def training(data):
    return ["train", "stage=segmentation", *quick(data, "."), "trainer.max_steps=12", "trainer.checkpoint_minutes=1e-9"]


def prediction(data):
    return [
        "predict",
        data / "train/000000/image",
        "--out",
        "out",
        "--precision",
        "fp32",
        "--write",
        "depth",
        "--write",
        "csv",
    ]


JOBS = {
    "training": (training, (".safetensors",)),
    "rendering": (
        lambda _: ["synthesize", "--out", "set", "--frames", 12, "--sequence-frames", 2, "--image-height", 96],
        (".jpg", ".png", ".ply"),
    ),
    "rendering_egobody": (
        lambda _: ["egobody", "synthesize", "--out", "set", "--frames", 8, "--sequence-frames", 2],
        (".jpg", ".pkl", ".csv", ".txt"),
    ),
    "caching": (lambda data: partial(fill_cache, data), (".json",)),
    "prediction": (prediction, (".jpg", ".exr", ".csv")),
}


@pytest.mark.parametrize("job", JOBS)
def test_killed_at_random_moments_a_job_carries_on_to_the_same_result(synthetic, job):
    work, suffixes = JOBS[job][0](synthetic), JOBS[job][1]
    run(["--help"])
    start = time.monotonic()
    assert run(work, "unbroken").status == 0
    seconds, expected, rng = time.monotonic() - start, files_in(Path("unbroken"), *suffixes), random.Random(0)
    kills = [signal.SIGKILL, signal.SIGTERM] * KILLS
    assert expected
    for attempt in count():
        folder = Path(f"attempt-{attempt}")
        while (
            last := run(work, folder, **({"kill": kills[-1], "after": rng.uniform(0, seconds)} if kills else {}))
        ).status:
            assert kills and not re.search("^Error:", last.err, re.MULTILINE), last.err
            kills.pop()
            assert files_in(folder, *suffixes).items() <= expected.items()
        assert files_in(folder, *suffixes) == expected
        if not kills:
            break


@pytest.mark.parametrize("job", [job for job in JOBS if job != "caching"])
def test_a_full_disk_and_a_read_only_folder_give_one_line(synthetic, job):
    work, suffixes = JOBS[job][0](synthetic), JOBS[job][1]
    assert run(work, "unbroken").status == 0
    expected = files_in(Path("unbroken"), *suffixes)
    for kibibytes in (3, 20, 6000)[: 3 if job == "training" else 2 if job == "prediction" else 1]:
        assert run(work, "full", [partial(small_disk, kibibytes)]).fails_with("space")
        assert files_in(Path("full"), *suffixes).items() <= expected.items()
    assert run(work, "full").status == 0 and files_in(Path("full"), *suffixes) == expected
    Path("locked").mkdir(mode=0o555)
    assert run(work, "locked", [no_privileges]).fails_with("Permission denied")


def test_a_disk_that_fills_leaves_the_last_checkpoint(synthetic):
    def stopped_after(seconds):
        return run(work, after=seconds).status and list(Path("checkpoints").glob("*/last.ckpt"))

    work = [*training(synthetic), "trainer.max_steps=9999"]
    (checkpoint,) = next(filter(None, map(stopped_after, (2, 4, 8, 16, 32))))
    before = checkpoint.read_bytes()
    assert run(work, limits=[partial(small_disk, len(before) // 2048)]).fails_with("last.ckpt", "free space")
    assert checkpoint.read_bytes() == before and not list(checkpoint.parent.glob(".partial*"))
