"""`egopose egobody`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from egopose.cli import options
from egopose.cli.options import SplitName
from egopose.errors import EgoposeError

app = typer.Typer(help="Tools for EgoBody, and for data in its format.", no_args_is_help=True, rich_markup_mode=None)

Split = Annotated[SplitName | None, typer.Option(help="[default: all]")]


@app.command()
def synthesize(
    out: Annotated[Path, typer.Option(help="The data set's folder. Run again to resume, or to add frames.")],
    frames: int = 16_000,
    seed: int = 0,
    motions: Annotated[Path | None, typer.Option(help="A folder of BVH or AMASS files, to add to ours.")] = None,
    kinects: Annotated[int, typer.Option(help="Also render this many Kinects, with masks and scene meshes.")] = 0,
    image_height: int = 180,
    fps: float = 1.25,
    sequence_frames: int = 5,
    loose_clothes: Annotated[bool, typer.Option(help="Without, the people are exactly their fits.")] = True,
    workers: Annotated[int | None, typer.Option(min=1, help="[default: every core]")] = None,
) -> None:
    """Render two-person recordings in EgoBody's format."""
    from egopose.synthesis.egobody import synthesize_egobody

    settings = {"frames": frames, "seed": seed, "kinects": kinects, "fps": fps, "sequence_frames": sequence_frames}
    synthesize_egobody(out, motions, workers, height=image_height, loose_clothes=loose_clothes, **settings)
    print(f"{out} holds {frames:,} frames.")


@app.command()
def stats(
    out: Annotated[Path, typer.Option(help="A new folder for statistics.json and statistics.png.")],
    root: options.DataRoot = None,
    option: options.DataOptions = None,
    split: Split = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Measure only this many frames, evenly spread.")] = None,
) -> None:
    """Measure truncation, gaze, distance and sharpness over the frames that show the interactee."""
    from egopose.datasets.reader import Index
    from egopose.evaluation.statistics import gather
    from egopose.extras import require
    from egopose.io.files import atomic, require_vacant
    from egopose.io.records import write_json

    require_vacant(out)
    require("matplotlib", "egobody")
    reader = options.open_data("egobody", root, option)
    frames = [frame for name in ([split.value] if split else reader.splits) for frame in reader.index(name).frames]
    statistics = gather(reader, Index(frames).thinned(limit).frames)
    with atomic(out.resolve()) as partial:
        write_json(partial / "statistics.json", summary := statistics.summary())
        (partial / "statistics.png").write_bytes(statistics.plots())
    options.print_figures({name: value for name, value in list(summary.items())[1:] if "_by_joint" not in name})
    print(f"Wrote {out}")


@app.command()
def render(
    recording: Annotated[str, typer.Argument(help="Its name in data_info_release.csv.")],
    out: Annotated[Path, typer.Option(help="A new folder for the pictures.")],
    view: Literal["hololens", "master", "sub_1", "sub_2", "sub_3", "sub_4", "scene"] = "hololens",
    root: options.DataRoot = None,
    option: options.DataOptions = None,
    stride: Annotated[int, typer.Option(min=1, help="Draw one frame in so many.")] = 1,
) -> None:
    """Draw the fitted bodies and the gaze over a camera's frames, or inside the scene's mesh."""
    from egopose.evaluation.replay import draw_recording
    from egopose.io.files import atomic, require_vacant
    from egopose.io.images import write_image
    from egopose.terminal import progress

    require_vacant(out)
    frames, count = draw_recording(options.open_data("egobody", root, option).recording(recording), view, stride), 0
    with atomic(out.resolve()) as partial:
        partial.mkdir()
        for number, picture, _ in progress(frames, "Drawing"):
            write_image(partial / f"frame_{number:05d}.jpg", picture)
            count += 1
    print(f"Wrote {count:,} pictures to {out}")


@app.command()
def clean_marks(
    marks: Annotated[Path, typer.Argument(help="A CSV file with recording, view, frame, body, worker, joint, u, v.")],
    out: Annotated[Path, typer.Option(help="The CSV file of joints to write.")],
) -> None:
    """Turn several people's 2D marks into one joint each."""
    import numpy as np

    from egopose.capture.annotations import clean_file, write_joints
    from egopose.io.files import require_vacant

    require_vacant(out)
    write_joints(out, joints := clean_file(marks))
    count = sum(np.isfinite(pixels[:, 0]).sum() for pixels in joints.values())
    print(f"Wrote {count:,} joints of {len(joints):,} people to {out}")


@app.command()
def quality(
    root: options.DataRoot = None,
    option: options.DataOptions = None,
    split: Split = None,
    joints: Annotated[Path | None, typer.Option(help="2D joints from clean-marks, for the 2D and 3D errors.")] = None,
    amass: Annotated[Path | None, typer.Option(help="A folder of AMASS, for PSKL.")] = None,
    json: options.JsonFile = None,
) -> None:
    """Measure the fits against marked joints, masked depth and AMASS, as far as those are there."""
    from egopose.capture.annotations import read_joints
    from egopose.evaluation import label_quality
    from egopose.evaluation.report import require_replaceable
    from egopose.io.records import write_json

    if json:
        require_replaceable(json)
    reader, side = options.open_data("egobody", root, option), split and split.value
    figures = label_quality.annotation_errors(reader, read_joints(joints), side) if joints else {}
    if joints and not figures:
        raise EgoposeError(f"{joints} marks no frame that has an image and a fit; check its frames, views and split.")
    figures |= label_quality.chamfer_distance(reader.recordings(side))
    figures |= label_quality.pskl_against_amass(reader.recordings(side), amass) if amass else {}
    if not figures:
        raise EgoposeError(f"{reader.root} has no masks/ to measure against; add them, or give --joints or --amass.")
    options.print_figures(figures)
    if json:
        write_json(json, {"format_version": 1, "metrics": figures})
