"""The error for mistakes a user can put right."""

from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping

    from pydantic import ValidationError


class EgoposeError(Exception):
    """One line that names the file or option, the cause and the remedy."""


class UnreadableFile(EgoposeError):
    """One damaged file, which work on many files can report and skip."""


def choose[T](options: Mapping[str, T], name: str, what: str) -> T:
    """Look a name up, or say which names exist."""
    if name not in options:
        guess = "".join(f" Did you mean {match}?" for match in get_close_matches(name, list(options), n=1))
        raise EgoposeError(f"Unknown {what} {name!r}; choose from {', '.join(options)}.{guess}")
    return options[name]


def first_problem(error: ValidationError) -> str:
    """Shorten pydantic's report to `field: cause`."""
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    cause = problem["msg"].removeprefix("Value error, ")
    return f"{field}: {cause}" if field else cause
