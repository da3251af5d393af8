"""The eight rows of the ablation in SceneEgo's supplement."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.table import Table

from egopose.errors import EgoposeError
from egopose.evaluation.protocol import Protocol
from egopose.evaluation.report import FORMAT_VERSION, Report, compare, summarise
from egopose.inference.loading import load
from egopose.terminal import say, table
from egopose.training import runs
from egopose.training.config import TrainConfig, compose_config


@dataclass(frozen=True)
class Row:
    title: str
    experiment: str
    quoted: tuple[float, float]
    """PA-MPJPE and BA-MPJPE in the supplement, on the GlobalEgoMocap test set."""


ROWS = (
    Row("EgoPW+Optimizer", "egopw_optimizer", (79.06, 63.56)),
    Row("EgoPW+Depth", "egopw_depth", (78.41, 63.75)),
    Row("xR-egopose+Depth", "xr_egopose_depth", (109.7, 85.74)),
    Row("w/o Depth", "no_depth", (81.04, 64.18)),
    Row("Depth with Body", "depth_with_body", (82.98, 65.09)),
    Row("Depth w/o Body", "direct_depth", (78.95, 64.83)),
    Row("Depth w/o Inpainting", "no_inpainting", (82.39, 66.43)),
    Row("Full", "full", (76.50, 61.92)),
)


def row_config(row: Row, overrides: Sequence[str]) -> TrainConfig:
    """The row's experiment goes on top of any that the overrides name."""
    chosen = [text.partition("=")[2].strip("[]") for text in overrides if text.startswith("experiment=")]
    others = [text for text in overrides if not text.startswith("experiment=")]
    return compose_config([f"experiment=[{','.join([*chosen, f'ablation/{row.experiment}'])}]", *others])


def run_ablation(overrides: Sequence[str], protocol: Protocol) -> Report:
    """Train whichever stages no earlier run has, and score every row."""
    if "heatmap" not in compose_config(overrides).model.parts:
        raise EgoposeError("The ablation varies the paper's networks; run it with model=small or model=paper.")
    configs = {row: row_config(row, overrides) for row in ROWS}
    protocol.reader.index(protocol.split)  # a mistake in the test data shows before the training
    models, scores = {}, {}
    for row, config in configs.items():
        say(f"Row: {row.title}")
        models[row] = runs.train(config)
        scores[row] = protocol.run(load(models[row].path, "fp32"), models[row].card.mean_pose)
    rows = {
        row.title: summarise(
            scores[row],
            model=str(models[row].path),
            against_full=compare(scores[row], scores[ROWS[-1]]),
            quoted=dict(zip(("pa_mpjpe", "ba_mpjpe"), row.quoted, strict=True)),
        )
        for row in ROWS
    }
    return {"format_version": FORMAT_VERSION, "data": protocol.reader.name, "split": protocol.split, "rows": rows}


def ablation_table(report: Report) -> Table:
    metrics = list(report["rows"][ROWS[-1].title]["metrics"])

    def against_full(row: Report) -> str:
        paired = row["against_full"][metrics[0]]
        bounds = " ({:+.1f} to {:+.1f})".format(*paired["interval"]) if paired["interval"] else ""
        return f"{paired['difference']:+.1f}{bounds}"

    return table(
        ["row", *metrics, f"{metrics[0]} − Full (95%)", "paper's pa_mpjpe", "paper's ba_mpjpe"],
        [
            [
                title,
                *(f"{row['metrics'][name]:.1f}" for name in metrics),
                "" if title == ROWS[-1].title else against_full(row),
                *(f"{value:.2f}" for value in row["quoted"].values()),
            ]
            for title, row in report["rows"].items()
        ],
    )
