"""Options that several commands share."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from egopose.errors import EgoposeError


class SplitName(StrEnum):
    train = "train"
    val = "val"
    test = "test"


Overrides = Annotated[
    list[str] | None, typer.Argument(help="Hydra overrides, such as stage=pose model=paper seed=1.", show_default=False)
]
DataName = Annotated[str, typer.Option("--data", metavar="NAME", help="The data set, such as sceneego.")]
DataRoot = Annotated[Path | None, typer.Option("--root", help="Where it is. [default: data/NAME]")]
DataOptions = Annotated[
    list[str] | None, typer.Option("--option", metavar="KEY=VALUE", help="An option of the data set's reader.")
]
JsonFile = Annotated[Path | None, typer.Option("--json", help="Also write every figure to this file.")]
Precision = Annotated[
    str, typer.Option(help="auto is the fastest path here; fp32 is the reference; compiled is for long GPU runs.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
CameraFile = Annotated[
    str | None,
    typer.Option("--camera", metavar="FILE", help="A calibration file, or sceneego, globalegomocap or egogta."),
]
Rotation = Annotated[
    float, typer.Option(min=-360, max=360, help="Degrees clockwise that would bring the torso to the bottom.")
]
LensCheck = Annotated[bool, typer.Option(help="Refuse frames that defy the calibration or lie on their side.")]


def key_values(pairs: list[str] | None, option: str) -> dict[str, Any]:
    """Values are read as in Hydra overrides, so lists and numbers work."""
    from omegaconf import OmegaConf
    from yaml import YAMLError

    from egopose.training.overrides import with_home_expanded

    for pair in pairs or []:
        if "=" not in pair:
            raise EgoposeError(f"{option} {pair}: expected KEY=VALUE.")
    try:
        return with_home_expanded(OmegaConf.to_container(OmegaConf.from_dotlist(pairs or [])))
    except YAMLError:
        raise EgoposeError(f"{option}: cannot read {' '.join(pairs or [])}; check brackets and quotes.") from None


def print_figures(figures: Mapping[str, Any]) -> None:
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {text(part)}" for name, part in value.items()) or "none"
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    for name, value in figures.items():
        print(f"{name.replace('_', ' ').capitalize()}: {text(value)}")


def open_data(name: str, root: Path | None, options: list[str] | None) -> Any:
    """The default synthetic sets render on first use."""
    from egopose.datasets.registry import BUILT_IN, open_dataset

    settings: dict[str, Any] = {"synthetic": True, "egobody_synthetic": {}}
    name = name.lower() if name.lower() in BUILT_IN else name
    render = {"render": settings[name]} if name in settings and root is None else {}
    return open_dataset(name, root, render | key_values(options, "--option"))
