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
    corners = re.fullmatch(r"(\d{1,3})\s*[x×]\s*(\d{1,3})", (board or "").lower())
    if corners and not fov:
        pattern = Board(int(corners[1]), int(corners[2]), dictionary=charuco, marker_share=marker_share)
        result = calibration.calibrate(open_footage(source), pattern)
    elif fov and not board:
        result = calibration.calibrate_roughly(open_footage(source), fov)
    else:
        raise EgoposeError("Give either --board, such as 9x6, or --fov, such as 190.")
    write_calibration(out, result.camera, result.report)
    write_image(picture := unused_name(out.with_suffix(".jpg")), result.picture)
    print("Principal point: {:.1f}, {:.1f}".format(*result.camera.centre.tolist()))
    options.print_figures(result.report)
    if min(result.report.get("coverage_by_ring", [1])) < 0.5:
        print("Parts of the image circle saw no board, and the lens is a guess there; add pictures that fill them.")
    print(f"Wrote {out} and {picture}")
