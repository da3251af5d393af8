"""`egopose calibrate`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from egopose.cli import options
from egopose.errors import EgoposeError


def calibrate(
    source: Annotated[str, typer.Argument(metavar="INPUT", help="A folder of pictures, a video, or camera:0.")],
    out: Annotated[Path, typer.Option(help="The calibration to write, ending in .json.")],
    board: Annotated[
        str | None, typer.Option(metavar="9x6", help="The board's inner corners, across and down.")
    ] = None,
    charuco: Annotated[str | None, typer.Option(metavar="4X4_50", help="The dictionary of a ChArUco board.")] = None,
    marker_share: Annotated[float, typer.Option(min=0.1, max=0.95, help="A marker's side over a square's.")] = 0.75,
    fov: Annotated[
        float | None, typer.Option(min=120, max=250, help="With no board: the degrees that the image circle spans.")
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="1920x1080", help="With a live camera: the size that you will record at.")
    ] = None,
) -> None:
    """Calibrate a fisheye camera from a checkerboard or ChArUco board, or roughly from its field of view."""
    from egopose.capture import calibration
    from egopose.capture.boards import Board
    from egopose.io.calibration import write_calibration
    from egopose.io.files import require_vacant, unused_name
    from egopose.io.footage import open_footage
    from egopose.io.images import write_image

    if out.suffix.lower() != ".json":
        raise EgoposeError(f"--out {out}: the name must end in .json.")
    require_vacant(out)
    corners, live_size = _pair(board), _pair(size)
    footage = open_footage(source, live_size=live_size)
    if footage.repeatable and size:
        raise EgoposeError(f"--size is for a live camera; {source} has a size of its own.")
    if not footage.repeatable and not live_size:
        raise EgoposeError(f"Give the size that {source} will record at, such as --size 1920x1080.")
    if corners and not fov:
        result = calibration.calibrate(footage, Board(*corners, dictionary=charuco, marker_share=marker_share))
    elif fov and not board:
        result = calibration.calibrate_roughly(footage, fov)
    else:
        raise EgoposeError("Give either --board, such as 9x6, or --fov, such as 190.")
    write_calibration(out, result.camera, result.report)
    write_image(picture := unused_name(out.with_suffix(".jpg")), result.picture)
    print("Size: {}×{}".format(*result.camera.size))
    print("Principal point: {:.1f}, {:.1f}".format(*result.camera.centre.tolist()))
    options.print_figures(result.report)
    if min(result.report.get("coverage_by_ring", [1])) < 0.5:
        print("Parts of the image circle saw no board, and the lens is a guess there; add pictures that fill them.")
    print(f"Wrote {out} and {picture}")


def _pair(text: str | None) -> tuple[int, int] | None:
    found = re.fullmatch(r"(\d{1,5})\s*[x×]\s*(\d{1,5})", (text or "").lower())
    return (int(found[1]), int(found[2])) if found else None
