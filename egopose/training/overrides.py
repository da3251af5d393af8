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
# Left to Hydra are the untyped names of losses, and references such as ${.depth}, which an added key would replace.
_TYPED_SETTING = re.compile(r"(?!hydra\.|model\.parts\.direct_depth|[\w.]+\.(loss|settings)\b)\w+(\.\w+)+=")


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def for_hydra(overrides: Iterable[str]) -> Iterator[str]:
    for override in overrides:
        if mix := re.match(r"recipes\.\w+\.mix=", override):
            yield f"{mix[0]}null"  # or it would be merged into the experiment's
        yield "++" * bool(_TYPED_SETTING.match(override)) + _quoted_if_text(override)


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
