"""What the generators share: owning a folder, and rendering on every core."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import joblib

from egopose.concurrency import in_processes
from egopose.errors import EgoposeError
from egopose.io.records import read_versioned, write_json
from egopose.synthesis.layout import MANIFEST
from egopose.terminal import progress, say


def claim(out: Path, manifest: Any) -> None:
    """Start a data set, or go on with this one. It may grow by whole sequences, but never changes."""
    file = out / MANIFEST
    if file.exists():
        existing = read_versioned(type(manifest), file)
        if existing == manifest:
            return
        changed = [name for name, value in existing if value != getattr(manifest, name)]
        if changed != ["frames"]:
            raise EgoposeError(f"{out} holds a data set with other {' and '.join(changed)}; choose another folder.")
        if manifest.frames < existing.frames or existing.frames % existing.sequence_frames:
            raise EgoposeError(
                f"{out} holds {existing.frames:,} frames in sequences of {existing.sequence_frames}. A set never "
                "shrinks, and grows only if its last sequence is whole; choose another folder."
            )
    elif out.exists() and (out.is_file() or any(not entry.name.startswith(".") for entry in out.iterdir())):
        raise EgoposeError(f"{out} is not empty and holds no synthetic data set; choose another folder.")
    write_json(file, manifest.model_dump())


def in_parallel[T](
    render: Callable[[int], T], sequences: Sequence[int], frames: int, out: Path, workers: int | None
) -> Iterable[T]:
    say(f"Rendering {frames:,} frames into {out}")
    # Starting a process takes as long as rendering about 100 frames.
    jobs = workers or max(1, min(joblib.cpu_count(), frames // 100))
    return progress(in_processes(render, sequences, jobs), "Rendering", len(sequences))
