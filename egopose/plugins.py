"""Finding classes by short name: ours, and those that installed packages declare as entry points."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from egopose.errors import choose


def find_class(group: str, built_in: Mapping[str, str], name: str, what: str) -> Any:
    """Configs and model cards hold only these names, so they cannot point at other code."""
    known = {key: EntryPoint(key, target, group) for key, target in built_in.items()}
    if name not in known:
        known |= {point.name: point for point in entry_points(group=group)}
    return choose(known, name, what).load()
