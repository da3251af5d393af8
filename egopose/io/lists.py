"""Text files that list other files."""

import re
from pathlib import Path

from egopose.errors import EgoposeError
from egopose.io.files import MEBIBYTE, read_text

_IMAGE_PATH = re.compile(r"[^,;\t|\"'\s][^,;\t|\"']{0,500}?\.(?:jpe?g|png)\b", re.IGNORECASE)


def read_file_pairs(path: Path) -> list[tuple[str, str]]:
    """Two image paths on each row, whatever separates them. Rows that name none, such as titles, are passed over."""
    pairs = []
    for row, line in enumerate(read_text(path, 64 * MEBIBYTE).splitlines(), 1):
        names = [name.replace("\\", "/") for name in _IMAGE_PATH.findall(line[:2000])]
        if len(names) == 2:
            pairs.append((names[0], names[1]))
        elif names:
            raise EgoposeError(f"{path}, row {row}: expected two image paths, and found {len(names)}.")
    if not pairs:
        raise EgoposeError(f"{path} lists no images; it should be UTF-8 text with two paths on each row.")
    return pairs
