"""`egopose eval`, and eval.py."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from egopose.cli import options
from egopose.cli.options import SplitName
from egopose.errors import EgoposeError


class Scene(StrEnum):
    predicted = "predicted"
    true = "true"
    none = "none"
    shuffled = "shuffled"


class Breakdown(StrEnum):
    joint = "joint"
    sequence = "sequence"
    visibility = "visibility"
    truncation = "truncation"
    blur = "blur"
    distance = "distance"


def evaluate(
    metric: Annotated[
        list[str] | None, typer.Option(help="mpjpe, pa_mpjpe, ba_mpjpe, iou, abs_rel… [default: all that apply]")
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(help="A model folder. [default: the newest in checkpoints/, else the bundled]")
    ] = None,
    data: options.DataName = "synthetic",
    root: options.DataRoot = None,
    option: options.DataOptions = None,
    split: SplitName = SplitName.test,
    predictions: Annotated[
        Path | None, typer.Option(help="Score this .npz, against --truth or EgoBody, in place of a model.")
    ] = None,
    truth: Annotated[Path | None, typer.Option(help="An .npz with `joints`, and best with `frames`.")] = None,
    compare: Annotated[Path | None, typer.Option(help="A second model or .npz, for a paired comparison.")] = None,
    scene: Annotated[Scene, typer.Option(help="The scene that the pose network is given.")] = Scene.predicted,
    height: Annotated[bool, typer.Option("--height", help="Give the model each wearer's true height.")] = False,
    by: Annotated[list[Breakdown] | None, typer.Option(help="Also print this breakdown.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Score only this many frames, evenly spread.")] = None,
    processes: Annotated[int, typer.Option(min=1, help="Share the frames among processes, and GPUs.")] = 1,
    precision: options.Precision = "fp32",
    device: options.Device = "auto",
    json: options.JsonFile = None,
) -> None:
    """Score a model on a data set, or a file of poses against the truth."""
    from egopose.evaluation import report
    from egopose.evaluation.files import evaluate_files, require_one_order
    from egopose.evaluation.scores import metric_names
    from egopose.io.records import write_json
    from egopose.terminal import show

    if json:
        report.require_replaceable(json)
    if truth or (predictions and (weights or data == "synthetic")):
        if not (predictions and truth) or weights or root:
            raise EgoposeError("--predictions and --truth go together, and without --weights or --root.")
        unused: dict[str, object] = {
            "--data": data != "synthetic",
            "--option": option,
            "--split": split != SplitName.test,
            "--scene": scene != Scene.predicted,
            "--height": height,
            "--limit": limit,
        }
        if given := [name for name, value in unused.items() if value]:
            raise EgoposeError(f"{given[0]} is for data sets, and has no effect with --truth; leave it out.")
        metrics = metric_names(metric or [])
        scores = evaluate_files(predictions, truth, metrics)
        about = {"predictions": str(predictions), "truth": str(truth)}
        if compare:
            require_one_order(predictions, compare, truth)
        other = compare and evaluate_files(compare, truth, metrics)
    else:
        from egopose.datasets.interactee import InteracteeReader
        from egopose.evaluation import benchmark
        from egopose.evaluation.body_metrics import body_metric_names
        from egopose.evaluation.protocol import Protocol
        from egopose.inference import scoring
        from egopose.models.folder import ModelFolder

        reader = options.open_data(data, root, option)
        if isinstance(reader, InteracteeReader):
            if scene != Scene.predicted or height or processes > 1:
                raise EgoposeError(f"--scene, --height and --processes are not for {reader.name}; leave them out.")
            if weights:  # or a folder without a card would be read as predictions
                ModelFolder.open(weights)
            names = tuple(body_metric_names(metric or []))
            task = benchmark.Benchmark(reader, split.value, names, limit, Breakdown.blur in (by or ()))
            scores, about = scoring.score_interactee(task, predictions or weights, precision, device)
            other = compare and scoring.score_interactee(task, compare, precision, device)[0]
        elif predictions:
            raise EgoposeError(f"--predictions needs --truth, except on egobody and you2me; {data} is neither.")
        else:
            protocol = Protocol(reader, split.value, tuple(metric_names(metric or [])), scene.value, height, limit)
            scores, about = scoring.score_wearer(protocol, weights, precision, device, processes)
            other = compare and scoring.score_wearer(protocol, compare, precision, device, processes)[0]

    summary = report.summarise(scores, **about)
    if other:
        about["compared with"] = summary["compared_with"] = str(compare)
        summary["comparison"] = report.compare(scores, other)
    skipped = "".join(f"; skipped {count:,} with {cause}" for cause, count in scores.skipped.items())
    for name, value in (about | {"frames": f"{len(scores.frames):,}{skipped}"}).items():
        print(f"{name.capitalize()}: {value}")
    for count in sorted(set(summary["frames_scored"].values()) - {len(scores.frames)}):
        partial = ", ".join(name for name, scored in summary["frames_scored"].items() if scored == count)
        print(f"Only {count:,} frames have what is needed for {partial}")
    for table in report.tables(summary, by or ()):
        show(table)
    if data.lower() == "egobody" and not truth:
        print("Quoted from EgoBody's paper, on its whole test set:")
        show(benchmark.published_table())
    if json:
        write_json(json, summary)
