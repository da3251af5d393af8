"""The two tables that list a release's recordings."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import ConfigDict, Field, PlainValidator, StringConstraints

from egopose.bodies.registry import BodyModelName
from egopose.errors import EgoposeError
from egopose.io.tables import Row, read_table, write_table
from egopose.recordings.layout import INFO, SPLITS, Layout, Subject
from egopose.terminal import say

SPLIT_NAMES = ("train", "val", "test")
NAME_PATTERN = r"^\w[\w.-]*$"
MAX_FRAME = 10**6


Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]


def _subject(text: Any) -> Subject:
    if not (found := re.fullmatch(r"([01])\s+(male|female|neutral)", str(text).lower())):
        raise ValueError("expected a number and a gender, such as 0 female")
    return Subject(int(found[1]), found[2])  # type: ignore[arg-type]


SubjectCell = Annotated[Subject, PlainValidator(_subject)]


class _Info(Row):
    model_config = ConfigDict(extra="allow")  # a user's own columns

    recording_name: Name
    scene_name: Name
    start_frame: int = Field(ge=0, le=MAX_FRAME)
    end_frame: int = Field(ge=0, le=MAX_FRAME)
    body_idx_0: SubjectCell
    body_idx_1: SubjectCell
    body_idx_fpv: SubjectCell
    """The person seen in the first-person view: the interactee."""


class _Splits(Row):
    train: str | None = None
    val: str | None = None
    test: str | None = None


def read_release(root: Path) -> list[Layout]:
    """A recording that no split names has the split ""."""
    sides: dict[str, str] = {}
    for row in read_table(root / SPLITS, _Splits):
        for split, name in row:
            if name and sides.setdefault(name, split) != split:
                raise EgoposeError(f"{root / SPLITS} has {name} in both {sides[name]} and {split}; keep it in one.")
    rows = read_table(root / INFO, _Info)
    if unknown := sorted(set(sides) - {row.recording_name for row in rows}):
        say(f"Leaving out {len(unknown):,} of the recordings in {SPLITS}, such as {unknown[0]}: not in {root / INFO}.")
    return [
        Layout(
            root,
            row.recording_name,
            row.scene_name,
            sides.get(row.recording_name, ""),
            range(row.start_frame, row.end_frame + 1),
            row.body_idx_fpv,
            (row.body_idx_1, row.body_idx_0)[row.body_idx_fpv.index],
        )
        for row in rows
    ]


def write_release(root: Path, layouts: Sequence[Layout]) -> None:
    """A recording belongs to the release from the moment that the second table names it."""
    earlier = read_table(root / INFO, _Info) if (root / INFO).exists() else []
    notes = {row.recording_name: row.model_extra or {} for row in earlier}
    added = list(dict.fromkeys(heading for cells in notes.values() for heading in cells))
    columns = [[layout.name for layout in layouts if layout.split == split] for split in SPLIT_NAMES]
    rows = [[names[n] if n < len(names) else "" for names in columns] for n in range(max(map(len, columns)))]
    write_table(root / SPLITS, SPLIT_NAMES, rows)
    write_table(
        root / INFO,
        [*_Info.model_fields, *added],
        [
            [
                *(layout.name, layout.scene, layout.frames[0], layout.frames[-1]),
                *sorted((layout.interactee, layout.camera_wearer), key=lambda subject: subject.index),
                layout.interactee,
                *(notes.get(layout.name, {}).get(heading, "") for heading in added),
            ]
            for layout in layouts
        ],
    )


def fitted_models(root: Path) -> list[str]:
    """SMPL comes first, as the benchmark is defined on it."""
    return [name for name in get_args(BodyModelName) if any(root.glob(f"{name}_interactee_*/"))]
