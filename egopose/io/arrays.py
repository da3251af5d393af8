"""NumPy archives, read without pickles."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from egopose.errors import EgoposeError
from egopose.io.files import MEBIBYTE, atomic, require_file

MAX_BYTES = 2048 * MEBIBYTE


def read_arrays(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, np.ndarray]:
    try:
        with require_file(path, MAX_BYTES).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if absent := [name for name in required if name not in archive]:
                raise EgoposeError(f"{path} has no array {absent[0]!r}, only {', '.join(archive) or 'nothing'}.")
            if archive.zip and sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
                raise EgoposeError(f"{path} unpacks to over {MAX_BYTES // MEBIBYTE} MiB; split it.")
            return {name: archive[name] for name in (*required, *optional) if name in archive}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise EgoposeError(
            f"{path} is not an .npz file of plain arrays ({error}); write it with numpy.savez."
        ) from None


def write_arrays(path: Path, **arrays: Any) -> None:
    with atomic(path) as partial:
        np.savez(partial, **arrays)
