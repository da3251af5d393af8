"""Scores as JSON and as tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.table import Table

from egopose.errors import EgoposeError
from egopose.evaluation import scene_metrics
from egopose.evaluation.scores import Scores, group_means, interval, per_frame, unit_of
from egopose.geometry.skeleton import JOINT_NAMES
from egopose.io.records import read_json
from egopose.terminal import say, table

FORMAT_VERSION = 1
Report = dict[str, Any]


def summarise(scores: Scores, **about: Any) -> Report:
    frame_values = {name: per_frame(values) for name, values in scores.values.items()}
    by_joint = {name: values for name, values in scores.values.items() if values.ndim > 1}
    references = {
        who: {name: float(np.nanmean(values[name])) for name in scores.values if name in values}
        for who, values in scores.references.items()
    }
    return {
        "format_version": FORMAT_VERSION,
        "metrics": {name: float(np.nanmean(values)) for name, values in frame_values.items()},
        "intervals": {name: interval(values, scores.sequences) for name, values in frame_values.items()},
        "references": {who: values for who, values in references.items() if values},
        **about,
        "frames": len(scores.frames),
        "frames_scored": {name: int(np.isfinite(values).sum()) for name, values in frame_values.items()},
        "skipped": dict(scores.skipped),
        "thresholds_mm": {
            name.lower(): 1000 * getattr(scene_metrics, name) for name in ("PENETRATION", "CONTACT", "FLESH")
        },
        "by_joint": {
            name: dict(zip(JOINT_NAMES, np.nanmean(values, 0).tolist(), strict=True))
            for name, values in by_joint.items()
        },
        **{
            f"by_{kind}": {name: group_means(values, groups) for name, values in frame_values.items()}
            for kind, groups in ({"sequence": scores.sequences} | scores.groups).items()
        },
        "by_visibility": {
            name: group_means(values, scores.visibility)
            for name, values in by_joint.items()
            if scores.visibility is not None
        },
    }


def compare(first: Scores, second: Scores) -> Report:
    """First minus second on the frames that both scored, with the interval of that paired difference."""
    _, ours, theirs = np.intersect1d(first.frames, second.frames, return_indices=True)
    sequences, result = [first.sequences[n] for n in ours], {}
    for name in (name for name in first.values if name in second.values):
        other = per_frame(second.values[name])[theirs]
        difference = per_frame(first.values[name])[ours] - other
        if (paired := np.isfinite(difference)).any():
            result[name] = {
                "frames": int(paired.sum()),
                "other": float(other[paired].mean()),
                "difference": float(difference[paired].mean()),
                "interval": interval(difference, sequences),
            }
    if not result:
        raise EgoposeError("The two models share no frame and metric to compare on.")
    return result


def tables(report: Report, breakdowns: Sequence[str] = ()) -> Iterator[Table]:
    references = report["references"]
    yield table(
        ["metric", "value", "95% interval", *(who.replace("_", " ") for who in references)],
        [
            [
                _heading(name),
                _number(name, value),
                _range(name, report["intervals"][name]),
                *(_number(name, values.get(name)) for values in references.values()),
            ]
            for name, value in report["metrics"].items()
        ],
    )
    for kind in breakdowns:
        if not (columns := report.get(f"by_{kind}")):
            say(f"These metrics and labels give no breakdown by {kind}.")
            continue
        groups = dict.fromkeys(group for values in columns.values() for group in values)
        yield table(
            [kind, *map(_heading, columns)],
            [[group, *(_number(name, values.get(group)) for name, values in columns.items())] for group in groups],
        )
    if "comparison" in report:
        yield table(
            ["metric", "shared frames", "other model", "this − other", "95% interval"],
            [
                [
                    _heading(name),
                    f"{pair['frames']:,}",
                    *(_number(name, pair[key]) for key in ("other", "difference")),
                    _range(name, pair["interval"]),
                ]
                for name, pair in report["comparison"].items()
            ],
        )


def require_replaceable(path: Path) -> None:
    """A report may replace an earlier report, and nothing else."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    try:
        earlier = read_json(path)
    except EgoposeError:
        earlier = None
    if not (isinstance(earlier, dict) and "format_version" in earlier and {"metrics", "rows"} & set(earlier)):
        raise EgoposeError(f"{path} exists and is not an earlier report; choose another name.")


def _heading(metric: str) -> str:
    return f"{metric} ({unit_of(metric)})" if unit_of(metric) else metric


def _number(metric: str, value: float | None) -> str:
    return "" if value is None else f"{value:.1f}" if unit_of(metric) else f"{value:.3f}"


def _range(metric: str, bounds: tuple[float, float] | None) -> str:
    return " to ".join(_number(metric, bound) for bound in bounds or ())
