"""`egopose synthesize`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from egopose.cli import options
from egopose.errors import EgoposeError

if TYPE_CHECKING:
    from egopose.synthesis.layout import Mount

MountText = Annotated[
    str | None,
    typer.Option(
        "--mount",
        metavar="KEY=VALUE,…",
        help="The lens's place from between the eyes, in metres, and degrees from straight down towards ahead. "
        "[default: forward=0.115,down=0.0425,right=0,pitch=4]",
    ),
]


def parse_mount(text: str | None) -> Mount:
    from egopose.io.records import validate
    from egopose.synthesis.layout import Mount

    if re.search(r"\d,\d", text or ""):
        raise EgoposeError(f"--mount {text}: commas part the keys; write decimals with a point, as in forward=0.2.")
    return validate(Mount, options.key_values(re.findall(r"[^,;\s]+", text or ""), "--mount"), "--mount")


def synthesize(
    out: Annotated[Path, typer.Option(help="The data set's folder. Run again to resume, or to add frames.")],
    frames: Annotated[int, typer.Option(min=1)] = 8000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    camera: options.CameraFile = None,
    motions: Annotated[Path | None, typer.Option(help="A folder of BVH or AMASS files, to add to ours.")] = None,
    scenes: Annotated[Path | None, typer.Option(help="A folder of meshes in metres, in place of our rooms.")] = None,
    scene_up: Annotated[Literal["y", "z"] | None, typer.Option(help="The meshes' up axis.")] = None,
    mount: MountText = None,
    image_height: Annotated[int, typer.Option(help="In pixels; the width follows the camera.")] = 256,
    fps: Annotated[float, typer.Option(help="Low rates give more varied frames; high ones, smooth clips.")] = 2.5,
    sequence_frames: Annotated[int | None, typer.Option(help="Frames of one person in one room. [default: 10]")] = None,
    vary_lens: Annotated[bool, typer.Option("--vary-lens", help="Vary the field and the principal point.")] = False,
    rare_postures: Annotated[bool, typer.Option("--rare-postures", help="Add lunges, crouches and more.")] = False,
    vary_motions: Annotated[bool, typer.Option("--vary-motions", help="Alter the clips for training.")] = False,
    wearer: Annotated[bool, typer.Option(help="Without, frames show the room alone.")] = True,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Render one share of a job split N ways.")] = "1/1",
    workers: Annotated[int | None, typer.Option(min=1, help="[default: every core]")] = None,
) -> None:
    """Render labelled fisheye sequences of synthetic people in synthetic rooms."""
    from egopose.io.calibration import find_camera
    from egopose.synthesis import generator

    if not (share := re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard)):
        raise EgoposeError(f"--shard {shard}: expected two numbers, such as 2/8.")
    manifest = generator.synthesize(
        out,
        frames,
        seed,
        find_camera(camera) if camera else None,
        motions,
        height=image_height,
        fps=fps,
        sequence_frames=sequence_frames,
        scenes=scenes,
        scene_up=scene_up,
        mount=parse_mount(mount),
        vary_lens=vary_lens,
        rare_postures=rare_postures,
        vary_motions=vary_motions,
        wearer=wearer,
        shard=(int(share[1]), int(share[2])),
        workers=workers,
    )
    part = "" if share[2] == "1" else f"shard {shard} of "
    print(f"{out} holds {part}{manifest.frames:,} frames in {manifest.sequences:,} sequences.")
