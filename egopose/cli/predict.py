"""`egopose predict`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from egopose.cli import options
from egopose.memory import loading_libraries


class Extra(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    bvh = "bvh"
    view = "view"
    masks = "masks"
    depth = "depth"
    points = "points"


class Smoothing(StrEnum):
    none = "none"
    causal = "causal"
    offline = "offline"


def predict(
    source: Annotated[str, typer.Argument(metavar="INPUT", help="An image, a folder of them, a video, or camera:0.")],
    out: Annotated[Path, typer.Option(help="The folder for poses.npz and the rest.")],
    weights: Annotated[Path | None, typer.Option(help="A model folder. [default: the bundled model]")] = None,
    camera: options.CameraFile = None,
    rotate: options.Rotation = 0.0,
    height: Annotated[
        float | None, typer.Option(help="The wearer's height in shoes, in metres; it fixes the scale.")
    ] = None,
    depth: Annotated[Path | None, typer.Option(help="A folder of depth maps, to use as the scene.")] = None,
    fps: Annotated[float | None, typer.Option(help="Treat a folder's images as a sequence.")] = None,
    smooth: Smoothing = Smoothing.none,
    write: Annotated[list[Extra] | None, typer.Option(help="A further output; may be repeated.")] = None,
    pictures: Annotated[bool, typer.Option(help="A picture for each image, or an overlay video.")] = True,
    lens_check: options.LensCheck = True,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace another run's results in --out.")] = False,
) -> None:
    """Find the wearer's joints, mask and scene. Run it again to go on after an interruption."""
    with loading_libraries():
        from egopose.inference import predict as predicting
        from egopose.inference.loading import describe, load
        from egopose.io.calibration import find_camera
        from egopose.io.footage import open_footage

    estimator = load(weights, precision, device, rotate, lens_check)
    calibration = find_camera(camera) if camera else estimator.camera
    footage = open_footage(source, fps, calibration.size)
    print(f"Model: {describe(estimator)}, {estimator.engine.name}")
    print("Camera: {}, {}×{}".format(camera or "the one on the model's card", *calibration.size))
    if height and not estimator.takes_height:
        print("This model does not use --height.")
    if depth and not estimator.takes_scene_depth:
        print("This model's joints do not use --depth.")
    drawn = ["overlay" if footage.timed else "pictures"] if pictures and footage.repeatable else []
    outputs = (*drawn, *(extra.value for extra in write or ()))
    job = predicting.Job(footage, out, calibration, outputs, depth, height, smooth.value, overwrite)
    outcome = predicting.predict(job, estimator)
    absent = sum(not entry.shows_wearer for entry in outcome.entries)
    notes = f", {absent:,} of them with no wearer" * bool(absent) + f"; skipped {len(outcome.skipped):,}" * bool(
        outcome.skipped
    )
    print(f"Frames: {len(outcome.entries):,}{notes}")
    worn = [entry.array("confidence").mean() for entry in outcome.entries if entry.shows_wearer]
    if worn and estimator.architecture.scene_input == "own" and (mean := sum(worn) / len(worn)) < 0.5:
        print(
            f"The mean confidence is only {mean:.2f}; check --camera, and --rotate if the torso is not at the bottom."
        )
    print("Wrote", ", ".join(map(str, outcome.written)))
