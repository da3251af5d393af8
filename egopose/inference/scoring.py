"""Running a stored model through an evaluation, and saying what was run."""

from collections import ChainMap
from pathlib import Path

import torch

from egopose.concurrency import in_processes
from egopose.devices import has_cuda
from egopose.errors import EgoposeError
from egopose.evaluation.benchmark import Benchmark
from egopose.evaluation.body_files import stored_bodies
from egopose.evaluation.protocol import Measured, Protocol
from egopose.evaluation.scores import Scores
from egopose.inference.estimator import Estimator
from egopose.inference.interactee import InteracteeEstimator
from egopose.inference.loading import describe, load
from egopose.models.folder import CARD, newest

CHECKPOINTS = Path("checkpoints")


def score_wearer(
    protocol: Protocol, weights: Path | None, precision: str, device: str, processes: int = 1
) -> tuple[Scores, dict[str, str]]:
    """By default, of the newest model that finds joints from a frame alone, or else the bundled one."""
    if not weights and (model := newest(CHECKPOINTS, lambda card: not card.missing_parts)):
        weights = model.path

    def load_on(device: str) -> Estimator:
        estimator = load(weights, precision, device, check_lens=False)  # a bad result is scored, not refused
        estimator.mends_depth = protocol.scene == "true"  # a wrong scene is meant to stay wrong
        return estimator

    estimator = load_on(device)
    protocol.reader.index(protocol.split)  # any rendering happens once, here
    if processes == 1:
        measured = protocol.measure(estimator)
    else:
        gpus = torch.cuda.device_count() if device in ("auto", "cuda") and has_cuda() else 0

        def measure_share(n: int) -> dict[int, Measured]:
            own = load_on(f"cuda:{n % gpus}" if gpus else device)
            return protocol.measure(own, slice(n, None, processes))

        measured = dict(ChainMap(*in_processes(measure_share, range(processes), processes)))
    unused = ", but this model takes none"
    no_scene, no_height = estimator.architecture.scene_input == "none", not estimator.takes_height
    about = {
        "model": describe(estimator),
        "precision": estimator.engine.name,
        **_data(protocol),
        "camera": "the data set's",
        "scene": protocol.scene + unused * (no_scene and protocol.scene != "predicted"),
        "height": "given" + unused * no_height if protocol.gives_height else "not given",
    }
    if sparse := sum(row["depth_too_sparse"] for row in measured.values()):
        about["scene"] += f", but the model's own in {sparse:,} frames whose depth is too sparse"
    return protocol.collect(measured, estimator.model.card.mean_pose), about


def score_interactee(
    task: Benchmark, method: Path | None, precision: str, device: str
) -> tuple[Scores, dict[str, str]]:
    """`method` is a model folder, or predictions in files. By default it is the newest model."""
    if method and not (method / CARD).exists():
        bodies = stored_bodies(method, task.frames(), task.reader.body_model or "smpl")
        return task.score(bodies), {"predictions": str(method), **_data(task)}
    if not method:
        if not (model := newest(CHECKPOINTS, lambda card: "interactee" in card.checksums)):
            raise EgoposeError(
                "No interactee model is trained; run `egopose train stage=interactee`, or give --predictions."
            )
        method = model.path
    estimator = InteracteeEstimator(method, precision, device)
    about = {"model": str(method), "precision": estimator.engine.name, **_data(task)}
    return task.score(task.estimated(estimator), estimator.model.card.mean_pose), about


def _data(task: Protocol | Benchmark) -> dict[str, str]:
    return {"data": f"{task.reader.name} ({task.reader.root})", "split": task.split}
