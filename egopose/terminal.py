"""Messages and progress bars. They go to standard error, which leaves standard output to results."""

import os
from collections.abc import Iterable, Sequence

from rich.box import MARKDOWN
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

# Of the processes of one distributed run, only the first speaks.
_RANK = next((os.environ[name] for name in ("RANK", "LOCAL_RANK", "SLURM_PROCID") if name in os.environ), "0")

console = Console(quiet=_RANK != "0", stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    return track(items, description, total, console=console, transient=True, disable=not console.is_terminal)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """In Markdown's form, ready to paste."""
    result = Table(headings[0], *(Column(heading, justify="right") for heading in headings[1:]), box=MARKDOWN)
    for row in rows:
        result.add_row(*row)
    return result


def show(result: Table) -> None:
    """To standard output, at a width that never cuts a number short."""
    Console(markup=False, highlight=False, emoji=False, width=1000).print(result)
