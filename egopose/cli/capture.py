"""`egopose capture`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from egopose.cli import options
from egopose.cli.options import SplitName
from egopose.cli.synthesize import MountText, parse_mount

if TYPE_CHECKING:
    from egopose.capture.results import Result

app = typer.Typer(help="Build data sets the way the papers did.", no_args_is_help=True, rich_markup_mode=None)

BodyModel = Annotated[Literal["anny", "smpl", "smplx"], typer.Option(help="smpl and smplx need your licensed files.")]


@app.command()
def egogta(
    sequence: Annotated[Path, typer.Argument(help="One sequence's folder of GTA-IM.")],
    out: Annotated[Path, typer.Option(help="The data set's root; the sequence is added to it.")],
    body_model: BodyModel = "anny",
    gender: Literal["neutral", "female", "male"] = "neutral",
    camera: options.CameraFile = None,
    mount: MountText = None,
    image_height: Annotated[int, typer.Option(min=32, max=4096)] = 512,
    fps: Annotated[float, typer.Option(min=0.1, help="GTA-IM comes at 5 and at 30.")] = 30.0,
    voxel: Annotated[float, typer.Option(min=0.005, max=0.2, help="The mesh's resolution, in metres.")] = 0.02,
    seed: Annotated[int, typer.Option(min=0, help="With the sequence's name: of clothes, lighting and mount.")] = 0,
) -> None:
    """Fit a body to a GTA-IM sequence, fuse its scene, and render both from a head camera."""
    from egopose.bodies import registry
    from egopose.capture.egogta import capture_egogta
    from egopose.io.calibration import find_camera

    lens = find_camera(camera or "egogta")
    lens = lens.resized((round(lens.size[0] * image_height / lens.size[1]), image_height))
    result = capture_egogta(
        sequence, out, registry.body_model(body_model, gender), lens, parse_mount(mount), fps, voxel, seed
    )
    _report(result, out / "EgoGTAImages" / sequence.resolve().name)


@app.command()
def scene(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A folder of frames, or a video.")],
    out: Annotated[Path, typer.Option(help="A new folder; for EgoPW-Scene's layout, ROOT/ACTOR/SEQUENCE.")],
    camera: Annotated[str, typer.Option(metavar="FILE", help="A calibration file, or a data set's camera.")],
    lengths: Annotated[Path, typer.Option(help="A CSV file with name, frame, u1, v1, u2, v2, metres.")],
    masks: Annotated[
        Path | None, typer.Option(help="The wearer's masks, named as the frames. [default: predicted]")
    ] = None,
    stride: Annotated[int, typer.Option(min=1, help="Use one frame in so many.")] = 1,
    rotate: options.Rotation = 0.0,
    lens_check: options.LensCheck = True,
) -> None:
    """Reconstruct the scene from a fisheye sequence, and render its depth without the wearer."""
    from egopose.capture.egopw_scene import capture_scene, stored_masks
    from egopose.inference.loading import load
    from egopose.io.calibration import find_camera
    from egopose.io.footage import open_footage

    footage, lens = open_footage(source.absolute()), find_camera(camera)
    if masks:
        wearer = stored_masks(masks)
    else:
        estimator = load(rotation=rotate, check_lens=lens_check)

        def wearer(name: str, image: Any, camera: Any) -> Any:
            maps = estimator(image, camera).maps
            return maps.mask, maps.camera

    _report(capture_scene(footage, lens, lengths, wearer, out, stride), out)


@app.command()
def studio(
    recording: Annotated[Path, typer.Argument(help="A folder with studio.yaml, hand_eye/ and take/.")],
    out: Annotated[Path, typer.Option(help="A new folder, such as ROOT/SceneEgo_test/NAME.")],
) -> None:
    """Move a studio's motion capture into the head camera's frame."""
    from egopose.capture.studio import capture_studio

    _report(capture_studio(recording, out), out)


@app.command()
def egobody(
    recording: Annotated[Path, typer.Argument(help="A folder with rig.yaml, and a folder for each device.")],
    out: Annotated[Path, typer.Option(help="The data set's root; the recording is added to it.")],
    body_model: BodyModel = "anny",
    split: SplitName = SplitName.train,
) -> None:
    """Calibrate and synchronise Kinects and a HoloLens, and fit the two people's bodies."""
    from egopose.capture.egobody import capture_egobody

    _report(capture_egobody(recording, out, body_model, split.value), out / "calibrations" / recording.resolve().name)


def _report(result: Result, folder: Path) -> None:
    from egopose.capture.results import PICTURE, REPORT

    options.print_figures({name: value for name, value in result.report.items() if not isinstance(value, list)})
    print(f"Wrote {folder / REPORT}; look at {folder / PICTURE}")
