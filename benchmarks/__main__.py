"""Print the speed table."""

import platform
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import psutil
import typer

import egopose  # also sets the libraries' environment, which the cases inherit
from benchmarks.measuring import Measure, call_by_name, command, isolated, warn_if_busy
from egopose.terminal import say, show, table

# A title, the measure, and the measure that it is compared with.
Row = tuple[str, Measure, Measure | None]


def case(name: str, *arguments: object) -> Measure:
    return isolated(call_by_name, "cases", name, *arguments)


def prepare(name: str, *arguments: object) -> None:
    isolated(call_by_name, "inputs", name, *arguments)


def models(work: Path) -> Iterator[Row]:
    prepare("frames", work)
    prepare("released_model", work)
    released = work / "released"
    for weights in (released, None):
        case("file_to_joints", work, weights, "auto", 1)  # compiles
    yardstick, baseline = case("yardstick"), case("file_to_joints", work, released, "fp32", 3)
    yield "Yardstick: SENet-154 at 256²", yardstick, None
    yield (
        f"Baseline: released networks, fp32 ({baseline.seconds / yardstick.seconds:.1f} yardsticks)",
        baseline,
        baseline,
    )
    yield "Released networks, auto", case("file_to_joints", work, released, "auto", 9), baseline
    yield "Bundled model, fp32", case("file_to_joints", work, None, "fp32", 200), baseline
    yield "Bundled model, auto", case("file_to_joints", work, None, "auto", 1000), baseline
    yield "Bundled model, auto, decoded frames", case("drift", work, None, 50), None
    yield "Bundled model, auto, a batch of 256 decoded frames", case("batched", work, 256, False), None
    yield "The same batch, framed and on the device", case("batched", work, 256, True), None


def commands(work: Path) -> Iterator[Row]:
    prepare("frames", work)
    folder, out = work / "clip/train/000000/image", ("--out", work / "out", "--overwrite")
    yield "`egopose --help`", command(["--help"], 5, warm_up=1), None
    yield "`predict`, one image", command(["predict", folder / "000000.jpg", *out], 3, warm_up=1), None
    yield "`predict`, 50 images with pictures", command(["predict", folder, *out], items=50), None


def tools(work: Path) -> Iterator[Row]:
    prepare("data_set", work)
    scoring = ["eval", "--weights", Path(egopose.__file__).parent / "assets/realtime", "--root", work / "set"]
    for split, count in (("test", 40), ("train", 320)):
        yield f"`eval`, the bundled model on {count} frames", command([*scoring, "--split", split], items=count), None
    prepare("boards", work)
    shutil.rmtree(out := work / "out-tools", ignore_errors=True)
    arguments = ["calibrate", work / "boards", "--board", "9x6", "--out", out / "lens.json"]
    yield "`calibrate`, 28 pictures", command(arguments, items=28), None
    yield "`export`, the bundled model", command(["export", "--out", out / "model.onnx"]), None


def videos(work: Path) -> Iterator[Row]:
    prepare("frames", work)
    for length in (1000, 10_000):
        prepare("video", work, length)
    short, out = work / "1000.mp4", ("--out", work / "out", "--overwrite")
    yield "`stream`, 1,000 video frames, smoothed", case("stream", short, 1000), None
    yield "`predict`, 1,000 video frames with overlay", command(["predict", short, *out], items=1000), None
    for length in (1000, 10_000):
        arguments = ["predict", work / f"{length}.mp4", *out, "--no-pictures"]
        yield f"`predict --no-pictures`, {length:,} video frames", command(arguments, items=length), None


def data(work: Path) -> Iterator[Row]:
    prepare("data_set", work)
    for count in (1000, 100_000):
        prepare("pose_files", work, count)
        files = ["--predictions", work / f"predicted-{count}.npz", "--truth", work / f"truth-{count}.npz"]
        yield f"Three pose metrics, {count:,} poses", case("metrics", work, count), None
        yield f"`eval --predictions`, {count:,} poses", command(["eval", *files], items=count), None
    yield "Cached loader, one worker, 256²", case("loader", work), None
    shutil.rmtree(work / "rendered", ignore_errors=True)
    arguments = ["synthesize", "--out", work / "rendered", "--frames", 600, "--workers", 1]
    yield "`synthesize`, 600 frames on one core", command(arguments, items=600), None


def egobody(work: Path) -> Iterator[Row]:
    for frames in (200, 2000):
        root, out = ("--root", work / f"egobody-{frames}"), work / "out-egobody"
        shutil.rmtree(root[1], ignore_errors=True), shutil.rmtree(out, ignore_errors=True)
        arguments = ["egobody", "synthesize", "--out", root[1], "--frames", frames, "--sequence-frames", 50]
        yield f"`egobody synthesize`, {frames:,} frames", command(arguments, items=frames), None
        yield (
            f"`data check egobody`, {frames:,} frames",
            command(["data", "check", "egobody", *root, "--out", out], items=frames),
            None,
        )
        yield (
            f"`egobody stats`, {frames:,} frames",
            command(["egobody", "stats", *root, "--out", out / "stats"], items=frames),
            None,
        )
    for frames in (100, 1000):
        yield f"Fitting a body to {frames:,} frames of joints", case("body_fitting", frames), None


def training(work: Path) -> Iterator[Row]:
    prepare("data_set", work)
    for stage in ("depth", "segmentation", "inpainting", "heatmap", "pose"):
        batch = 32 if stage == "heatmap" else 2  # the only published batch that two cores get through quickly
        plain, ours = (case("training_step", work, "paper", stage, batch, plain) for plain in (True, False))
        yield f"Training step, paper's {stage}, batch {batch}", ours, plain


GROUPS: dict[str, Callable[[Path], Iterator[Row]]] = {
    group.__name__: group for group in (models, commands, tools, videos, data, egobody, training)
}


def _cells(title: str, measure: Measure, baseline: Measure | None) -> list[str]:
    def optional(value: float | None, unit: float, digits: int) -> str:
        return "" if value is None else f"{value / unit:,.{digits}f}"

    return [
        title,
        optional(measure.seconds, 1e-3, 1),
        optional(measure.p99, 1e-3, 1),
        optional(measure.items / measure.seconds, 1, 1),
        optional(measure.peak_bytes, 1e9, 2),
        optional(measure.flops, 1e9, 1),
        f"{baseline.seconds / measure.seconds:,.1f}×" if baseline else "",
        measure.note,
    ]


def main(
    groups: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(GROUPS)}; by default all.")] = None,
    work: Annotated[Path, typer.Option(help="Where the inputs are made and kept.")] = Path("outputs/benchmarks"),
) -> None:
    """Time the features that take seconds. The whole table takes about 20 minutes on two cores."""
    if unknown := set(groups or ()) - set(GROUPS):
        raise typer.BadParameter(f"no group {min(unknown)}")
    work.mkdir(parents=True, exist_ok=True)
    warn_if_busy()
    rows = []
    for name in groups or GROUPS:
        for row in GROUPS[name](work):
            rows.append(_cells(*row))
            say("  ".join(rows[-1]))
    print(f"{platform.machine()}, {psutil.cpu_count()} cores, Python {platform.python_version()}")
    show(table(["case", "ms", "p99 ms", "items/s", "peak GB", "GFLOP", "speed-up", "note"], rows))


if __name__ == "__main__":
    typer.run(main)
