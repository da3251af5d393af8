"""Data sets by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from egopose.datasets.reader import Reader
from egopose.plugins import find_class

BUILT_IN = {
    name: f"egopose.datasets.readers.{name}:{reader}"
    for name, reader in {
        "synthetic": "SyntheticReader",
        "sceneego": "SceneEgoReader",
        "egogta": "EgoGtaReader",
        "egopw": "EgoPwReader",
        "egopw_scene": "EgoPwSceneReader",
        "globalegomocap": "GlobalEgoMocapReader",
        "mo2cap2": "Mo2Cap2Reader",
        "nyu": "NyuReader",
        "lip": "LipReader",
        "egobody": "EgoBodyReader",
        "you2me": "You2MeReader",
    }.items()
}
BUILT_IN["egobody_synthetic"] = BUILT_IN["egobody"]


def open_dataset(name: str, root: Path | None = None, options: Mapping[str, Any] | None = None) -> Reader[Any]:
    """`root` defaults to data/<name>."""
    reader = find_class("egopose.datasets", BUILT_IN, name, "data set")
    return reader(name, root or Path("data", name), options or {})
