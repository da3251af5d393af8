"""The `egopose` command."""

import io
import signal
import sys
from collections.abc import Sequence

import typer

from egopose.cli import capture, data, egobody
from egopose.cli.ablation import ablation
from egopose.cli.adapt import adapt
from egopose.cli.average import average
from egopose.cli.calibrate import calibrate
from egopose.cli.evaluate import evaluate
from egopose.cli.export import export
from egopose.cli.import_weights import import_weights
from egopose.cli.predict import predict
from egopose.cli.synthesize import synthesize
from egopose.cli.train import train
from egopose.errors import EgoposeError

app = typer.Typer(
    help="Scene-aware egocentric 3D human pose.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(predict)
app.command()(train)
app.command("eval")(evaluate)
app.command()(ablation)
app.command()(synthesize)
app.command()(calibrate)
app.command()(adapt)
app.command()(average)
app.command()(export)
app.command()(import_weights)
app.add_typer(data.app, name="data")
app.add_typer(capture.app, name="capture")
app.add_typer(egobody.app, name="egobody")


def main(arguments: Sequence[str] | None = None) -> None:
    # A polite kill unwinds like Ctrl-C, so that finished work is kept.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no code for some of our signs
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="egopose")
    except EgoposeError as error:
        _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}; check the path, its permissions and the free space.")


def _fail(message: str) -> None:
    print("Error:", *message.split("\n"), file=sys.stderr)
    sys.exit(1)
