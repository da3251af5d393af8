"""`egopose eval`, and eval.py."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from egopose.cli import options
from egopose.cli.options import SplitName
from egopose.errors import EgoposeError

if TYPE_CHECKING:
    from egopose.evaluation.protocol import Protocol
    from egopose.evaluation.scores import Scores


class Scene(StrEnum):
    predicted = "predicted"
    true = "true"
    none = "none"
    shuffled = "shuffled"


class Breakdown(StrEnum):
    joint = "joint"
    sequence = "sequence"
    visibility = "visibility"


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
    predictions: Annotated[Path | None, typer.Option(help="Score this .npz against --truth, not a model.")] = None,
    truth: Annotated[Path | None, typer.Option(help="An .npz with `joints`, and best with `frames`.")] = None,
    compare: Annotated[Path | None, typer.Option(help="A second model or .npz, for a paired comparison.")] = None,
    scene: Annotated[Scene, typer.Option(help="The scene that the pose network is given.")] = Scene.predicted,
    height: Annotated[bool, typer.Option("--height", help="Give the model each wearer's true height.")] = False,
    by: Annotated[list[Breakdown] | None, typer.Option(help="Also print this breakdown.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Score only this many frames, evenly spread.")] = None,
    precision: options.Precision = "fp32",
    device: options.Device = "auto",
    json: options.JsonFile = None,
) -> None:
    """Score a model on a data set, or a file of poses against the truth."""
    from egopose.evaluation import report
    from egopose.evaluation.scores import metric_names
    from egopose.io.records import write_json
    from egopose.terminal import show

    metrics = metric_names(metric or [])
    if json:
        report.require_replaceable(json)
    if predictions or truth:
        if not (predictions and truth) or weights or root:
            raise EgoposeError("--predictions and --truth go together, and without --weights or --root.")
        from egopose.evaluation.files import evaluate_files

        scores, about = (
            evaluate_files(predictions, truth, metrics),
            {"predictions": str(predictions), "truth": str(truth)},
        )
        other = compare and evaluate_files(compare, truth, metrics)
    else:
        from egopose.evaluation.protocol import Protocol
        from egopose.models.folder import ModelFolder, newest_complete

        model = ModelFolder.open(weights) if weights else newest_complete(Path("checkpoints"))
        reader = options.open_data(data, root, option)
        protocol = Protocol(reader, split.value, tuple(metrics), scene.value, height, limit)
        scores, about = _score_model(model.path if model else None, protocol, precision, device)
        other = compare and _score_model(compare, protocol, precision, device)[0]

    summary = report.summarise(scores, **about)
    if other:
        about["compared with"] = summary["compared_with"] = str(compare)
        summary["comparison"] = report.compare(scores, other)
    skipped = "".join(f"; skipped {count:,} with {cause}" for cause, count in scores.skipped.items())
    for name, value in (about | {"frames": f"{len(scores.frames):,}{skipped}"}).items():
        print(f"{name.capitalize()}: {value}")
    for table in report.tables(summary, by or ()):
        show(table)
    if json:
        write_json(json, summary)


def _score_model(
    weights: Path | None, protocol: "Protocol", precision: str, device: str
) -> tuple["Scores", dict[str, Any]]:
    from egopose.inference.loading import describe, load

    estimator = load(weights, precision, device)
    about = {
        "model": describe(estimator),
        "precision": estimator.engine.name,
        "data": f"{protocol.reader.name} ({protocol.reader.root})",
        "split": protocol.split,
        "camera": "the data set's",
        "scene": protocol.scene,
        "height": "given" if protocol.gives_height else "not given",
    }
    return protocol.run(estimator, estimator.model.card.mean_pose), about
