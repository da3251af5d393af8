"""`egopose adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from egopose.cli import options
from egopose.cli.synthesize import MountText, parse_mount


def adapt(
    overrides: Annotated[
        list[str] | None, typer.Argument(help="Overrides, such as recipes.pose.steps=3000.", show_default=False)
    ] = None,
    camera: options.CameraFile = None,
    mount: MountText = None,
    rotate: options.Rotation = 0.0,
    weights: Annotated[Path | None, typer.Option(help="The model to start from. [default: the bundled]")] = None,
    out: Annotated[Path | None, typer.Option(help="Also copy the finished model to this new folder.")] = None,
    frames: Annotated[int, typer.Option(min=3, help="How many frames to render.")] = 5000,
    motions: Annotated[Path | None, typer.Option(help="A folder of BVH or AMASS files, to add to ours.")] = None,
) -> None:
    """Render frames through your lens and from your mount, and fine-tune a model on them."""
    from egopose import adaptation
    from egopose.inference.loading import BUNDLED
    from egopose.io.calibration import find_camera
    from egopose.io.files import require_vacant
    from egopose.models.folder import ModelFolder

    if out:
        require_vacant(out)
    start = ModelFolder.open(weights or BUNDLED)
    lens = find_camera(camera) if camera else start.card.camera.camera()
    model = adaptation.adapt(start, lens, parse_mount(mount), frames, motions, overrides or [], rotate)
    print(f"The model is in {(model.copy_to(out) if out else model).path}")
