"""The `egopose` command."""

import sys
from collections.abc import Sequence

import typer

from egopose.cli.train import train
from egopose.errors import EgoposeError

app = typer.Typer(
    help="Scene-aware egocentric 3D human pose.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(train)
app.command("x")(train)


def main(arguments: Sequence[str] | None = None) -> None:
    app(arguments)
