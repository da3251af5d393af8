"""Bounded reads and atomic writes."""

import errno
import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from natsort import natsorted

from egopose.errors import EgoposeError
from egopose.terminal import say

MEBIBYTE = 2**20
_QUIET_WAIT_SECONDS = 5


def require_file(path: Path, limit: int) -> Path:
    """Refuse what is missing or larger than `limit` bytes."""
    if not path.is_file():
        cause = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise EgoposeError(f"{path} {cause}; check the path.")
    if path.stat().st_size > limit:
        raise EgoposeError(f"{path} is over the {limit // MEBIBYTE} MiB limit for its kind; is it the right file?")
    return path


def read_text(path: Path, limit: int) -> str:
    return require_file(path, limit).read_text(encoding="utf-8-sig", errors="replace")


def list_files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """A folder's files of these kinds in natural order, whatever their letter case, without hidden ones."""
    names = [entry.name for entry in os.scandir(folder) if not entry.name.startswith(".") and not entry.is_dir()]
    return [folder / name for name in natsorted(names, _with_even_decimals) if name.lower().endswith(suffixes)]


def _with_even_decimals(name: str) -> str:
    """Of a time in seconds, as `time.time()` gives it; or .5 would come before .25."""
    return re.sub(r"(?<=\d{9}\.)\d+", lambda decimals: decimals[0].ljust(9, "0"), name)


def list_folders(folder: Path) -> list[Path]:
    names = [entry.name for entry in os.scandir(folder) if entry.is_dir()]
    return [folder / name for name in natsorted(names) if not name.startswith((".", "__MACOSX"))]


def files_below(top: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """`list_files` at any depth. Links are followed, to each folder once."""
    found, seen, waiting = [], set(), [top]
    while waiting:
        if (real := (folder := waiting.pop()).resolve()) not in seen:
            seen.add(real)
            found += list_files(folder, suffixes)
            waiting += list_folders(folder)[::-1]
    return found


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A hidden path to write a file or folder to; it becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield partial
        if partial.is_dir() and path.is_dir():  # Windows renames onto no folder, however empty
            path.rmdir()
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):  # the user knows only the real name
            error.filename = str(path)
        raise
    finally:
        _remove(partial)


def require_vacant(path: Path) -> None:
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise EgoposeError(f"{path} already exists, and egopose will not overwrite it; choose another name.")
    if path.is_mount():
        raise EgoposeError(f"{path} is a mount point, which cannot be written in one step; name a folder inside it.")


def unused_name(path: Path) -> Path:
    """`path`, or else the first free one of name-2, name-3 and so on."""
    candidates = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(candidate for candidate in candidates if not candidate.exists())


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def remove_partial_writes(folder: Path) -> None:
    """Clear what a killed process left. Call it only while holding the folder's lock."""
    for partial in folder.glob(".partial-*"):
        _remove(partial)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold a folder against other egopose processes."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise EgoposeError(
            f"{folder} is in use by another egopose process; wait for it, or if none runs, delete {lock.lock_file}."
        ) from None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        raise EgoposeError(f"{folder} is on a file system without locks; choose a folder on another.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    """Processes that prepare the same data take turns, and the later ones find it done."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".preparing")
    try:
        lock.acquire(timeout=_QUIET_WAIT_SECONDS)
    except Timeout:
        say(f"Waiting for another egopose process to prepare {folder}; if none runs, delete {lock.lock_file}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
