"""The folder that `predict` writes to: whose it is, and the journal that lets a stopped run go on."""

import json
import os
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic import Field

from egopose.errors import EgoposeError
from egopose.io.files import exclusive, remove_partial_writes, write_bytes
from egopose.io.footage import Footage, file_stamp
from egopose.io.records import Record, read_versioned, write_json

RECORD = "predict.json"
JOURNAL = "unfinished.jsonl"
LEDGER = ".written"
"""The files of single frames, since their folders may hold the user's own too."""
IMAGES = ".predicted"
"""The images that a finished run has results for. Once one is gone, its results cannot be made again."""
LISTED_SKIPS = 1000
"""The rest are only counted, or the record could grow past the size at which it is read again."""
OUTPUTS = {
    "npz": "poses.npz",
    "csv": "poses.csv",
    "jsonl": "poses.jsonl",
    "bvh": "poses.bvh",
    "view": "view.html",
    "overlay": "overlay.mp4",
    "pictures": "pictures",
    "masks": "masks",
    "depth": "depths",
    "points": "points",
}
_SHAPES = {"joints": (-1, 3), "confidence": (-1,), "surface": (-1,)}


class RunRecord(Record):
    format_version: int = 1
    settings: dict[str, Any]
    """All that decides the joints."""
    outputs: list[str]
    """Of this run, and of earlier ones that it agrees with."""
    asked_for: list[str] = Field(default_factory=list)
    """By this run."""
    input_files: str = ""
    """Changes when an image or a depth map does."""
    complete: bool = False
    skipped: list[str] = Field(default_factory=list)
    more_skipped: int = 0


@dataclass(frozen=True, slots=True)
class Entry:
    """One finished frame."""

    frame: str | int
    stamp: str
    time: float | None
    size: tuple[int, int]
    shows_wearer: bool
    joints: bytes
    confidence: bytes
    surface: bytes
    """Of float32. Small arrays, kept for every frame, would pin holes in the heap and let it grow without end."""

    def array(self, name: str) -> np.ndarray:
        return np.frombuffer(getattr(self, name), np.float32).reshape(_SHAPES[name])

    def line(self) -> str:
        values = {f.name: getattr(self, f.name) for f in fields(self)}
        return json.dumps(values | {name: self.array(name).tolist() for name in _SHAPES}) + "\n"

    @staticmethod
    def parse(line: bytes) -> Entry:
        values = json.loads(line)
        arrays = {name: np.array(values[name], np.float32).reshape(shape).tobytes() for name, shape in _SHAPES.items()}
        return Entry(**values | arrays | {"size": tuple(values["size"])})


class OutputFolder:
    """Nothing in it changes before the first frame has succeeded."""

    def __init__(
        self, path: Path, record: RunRecord, overwrite: bool, inputs: Sequence[Path], footage: Footage
    ) -> None:
        self.path, self.record = path, record
        self._images = {f"{file_stamp(file)}/{file.name}": file.name for file in footage.files}
        self._stack = ExitStack()
        self._journal: IO[str] | None = None
        self._ledger: IO[bytes] | None = None
        if path.is_file():
            raise EgoposeError(f"{path} is a file; --out takes a folder.")
        earlier = read_versioned(RunRecord, path / RECORD) if (path / RECORD).exists() else None
        repeats_outputs = earlier is not None and {*record.outputs} <= {*earlier.asked_for}
        # A live run cannot be repeated, but what a killed one recorded can be saved.
        to_save = repeats_outputs and not overwrite and (path / JOURNAL).exists()
        same = (footage.repeatable or to_save) and earlier is not None and earlier.settings == record.settings
        ours = [kind for kind in (earlier.outputs if earlier else ()) if kind in OUTPUTS]
        taken = [kind for kind in record.outputs if kind not in ours and self.file(kind).exists()]
        if not overwrite and (taken or (earlier and not same)):
            what = OUTPUTS[taken[0]] if taken else "the results of another run"
            raise EgoposeError(f"{path} already holds {what}; choose another --out, or pass --overwrite.")
        lost = earlier and _listed(path / IMAGES) - self._images.keys()
        if lost and not overwrite:
            raise EgoposeError(
                f"{path} holds the results of {min(lost).partition('/')[2]}, which has since changed or gone; "
                "choose another --out, or pass --overwrite."
            )
        left_out = [kind for kind in ours if kind not in record.outputs and self.file(kind).exists()]
        if left_out and not overwrite and earlier and earlier.input_files != record.input_files:
            raise EgoposeError(
                f"The input has changed since {self.file(left_out[0])} was written; ask for that again, "
                "or pass --overwrite to remove it."
            )
        if same and earlier and not (earlier.complete or lost) and set(record.outputs) == set(ours):
            overwrite = False  # this is the stopped run's own command
        self._stale = ours if overwrite else []
        self._resumes = same and not overwrite and repeats_outputs
        if not overwrite:
            self.record = record.model_copy(update={"outputs": list(dict.fromkeys([*ours, *record.outputs]))})
        for kind in {*self._stale, *record.outputs}:
            if any(given.resolve().is_relative_to(self.file(kind).resolve()) for given in inputs):
                raise EgoposeError(f"{self.file(kind)} is an input of this run; choose another --out.")

    def file(self, kind: str) -> Path:
        return self.path / OUTPUTS[kind]

    def frame_file(self, kind: str, name: str) -> Path:
        """Noted as ours, before it is written."""
        if self._ledger is None:
            self._ledger = self._stack.enter_context((self.path / LEDGER).open("ab", buffering=0))
        self._ledger.write(os.fsencode(f"\0{kind}/{name}"))
        return self.file(kind) / name

    def finished(self) -> dict[str | int, Entry]:
        """What a stopped run with these settings left. A kill may have torn its last line."""
        entries = {}
        if self._resumes and (self.path / JOURNAL).exists():
            with (self.path / JOURNAL).open("rb") as lines:
                for line in lines:
                    try:
                        entry = Entry.parse(line)
                    except ValueError, KeyError, TypeError:
                        continue
                    entries[entry.frame] = entry
        return entries

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._stack:
            yield

    def claim(self) -> IO[str]:
        if self._journal is None:
            self._stack.enter_context(exclusive(self.path))
            for folder in (self.path, *map(self.file, {*self._stale, *self.record.outputs})):
                remove_partial_writes(folder)
            if self._stale:
                self._remove_stale()
            if self._stale or not (self.path / RECORD).exists():  # `rm out/*` leaves hidden files
                (self.path / IMAGES).unlink(missing_ok=True)
            if not self._resumes:
                (self.path / JOURNAL).unlink(missing_ok=True)
            write_json(self.path / RECORD, self.record.model_dump())
            self._journal = self._stack.enter_context((self.path / JOURNAL).open("a", buffering=1))
            self._journal.write("\n")
        return self._journal

    def _remove_stale(self) -> None:
        written = _listed(self.path / LEDGER)
        for kind in self._stale:
            if not self.file(kind).is_dir():
                self.file(kind).unlink(missing_ok=True)
                continue
            for file in list(self.file(kind).iterdir()):
                if f"{kind}/{file.name}" in written:
                    file.unlink()
            with suppress(OSError):
                self.file(kind).rmdir()
        (self.path / LEDGER).unlink(missing_ok=True)

    def finish(self, predicted: Container[str | int], skipped: list[str]) -> None:
        self.claim().close()
        if images := [image for image, name in self._images.items() if name in predicted]:
            write_bytes(self.path / IMAGES, os.fsencode("\0".join(images)))
        listed = skipped[:LISTED_SKIPS]
        ending = {"complete": True, "skipped": listed, "more_skipped": len(skipped) - len(listed)}
        write_json(self.path / RECORD, self.record.model_dump() | ending)
        (self.path / JOURNAL).unlink()


def _listed(file: Path) -> set[str]:
    return set(os.fsdecode(file.read_bytes()).split("\0")) if file.exists() else set()
