"""Settings, paths and names as people type them, which Hydra would refuse or misread."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from os.path import expanduser
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

_TEXT_KEYS = {"root", "data_root", "cache", "checkpoints", "start", "motions", "scenes", "tag", "project", "entity"}
# Hydra refuses keys that no YAML file spells out, though our types know them, and refuse misspelt ones themselves.
# The names of losses have no type, so they are left to Hydra.
_TYPED_SETTING = re.compile(r"(?!hydra\.|recipes\.\w+\.loss\b)\w+(\.\w+)+=")


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def choices_among(overrides: Iterable[str]) -> list[str]:
    """Those that choose files, such as model=paper, and other top-level keys."""
    return [_quoted_if_text(override) for override in overrides if "." not in override.partition("=")[0]]


def for_hydra(overrides: Iterable[str], chosen: Any) -> Iterator[str]:
    """`chosen` is the unresolved content of the files that they choose."""
    for override in overrides:
        if mix := re.match(r"recipes\.\w+\.mix=", override):
            yield f"{mix[0]}null"  # or it would be merged into the experiment's
        may_add = _TYPED_SETTING.match(override) and not _lies_in_a_reference(override, chosen)
        yield ("++" if may_add else "") + _quoted_if_text(override)


def _lies_in_a_reference(override: str, content: Any) -> bool:
    """Such as ${.depth}, all of which an added key would replace."""
    for parent in override.partition("=")[0].split(".")[:-1]:
        content = content.get(parent) if isinstance(content, dict) else content
    return isinstance(content, str)


def _quoted_if_text(override: str) -> str:
    """Lets `data.root=/home/José/set (2)` and `recipes.pose.tag=1.10` mean what they say."""
    key, _, value = override.partition("=")
    is_text = key.lstrip("+~").rpartition(".")[2] in _TEXT_KEYS
    if not value or (not is_text and value[0] in "[{'\""):
        return override
    if is_text and "\\" in value and value[0] not in "'\"":  # Hydra would halve the \\ of a network path
        return f"{key}={quoted(value)}"
    with suppress(HydraException):
        (parsed,) = OverridesParser.create().parse_overrides([override])
        if not is_text or isinstance(parsed.value(), str | None):
            return override
    return f"{key}={quoted(value)}"


def with_home_expanded(content: Any) -> Any:
    """A shell leaves the ~ of `data.root=~/set` alone, and so does YAML."""
    if isinstance(content, dict):
        return {key: with_home_expanded(value) for key, value in content.items()}
    return expanduser(content) if isinstance(content, str) else content  # noqa: PTH111 (most of them are no paths)
