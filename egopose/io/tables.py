"""CSV files, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from egopose.errors import EgoposeError
from egopose.io.files import MEBIBYTE, atomic, read_text
from egopose.io.records import validate

MAX_BYTES = 256 * MEBIBYTE
_TITLE_ROWS = 10
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


class Row(BaseModel):
    """A subclass names the columns. Other columns are passed over, and an empty cell is a missing value."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True)


def read_table[RowType: Row](path: Path, kind: type[RowType]) -> list[RowType]:
    """The heading is the first row that names the columns, in any order and case, between commas, tabs, ; or |."""
    lines = read_text(path, MAX_BYTES).replace("\0", "\ufffd").splitlines()
    required = {name for name, field in kind.model_fields.items() if field.is_required()}
    try:
        for start in [n for n, line in enumerate(lines[:1000]) if line.strip(",;|\t ")][:_TITLE_ROWS]:
            for separator in ",;\t|":
                rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
                names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in next(rows)]
                if required <= set(names) and set(kind.model_fields) & set(names):
                    return _rows(path, kind, names, enumerate(rows, start + 2))
    except csv.Error as error:
        raise EgoposeError(f"{path} is not a table ({error}); save it as CSV in UTF-8.") from None
    raise EgoposeError(f"{path} has no heading with {', '.join(kind.model_fields)}; save it so, as CSV in UTF-8.")


def _rows[RowType: Row](
    path: Path, kind: type[RowType], names: list[str], rows: Iterable[tuple[int, list[str]]]
) -> list[RowType]:
    if twice := [name for name in kind.model_fields if names.count(name) > 1]:
        raise EgoposeError(f"{path} has the column {twice[0]} twice; keep one.")
    result = []
    for number, cells in rows:
        cells = [cell.strip() for cell in cells]
        if any(cells[len(names) :]):
            raise EgoposeError(f"{path}, row {number}: it has more cells than the heading; use decimal points.")
        wanted = (cell for name, cell in zip(names, cells, strict=False) if name in kind.model_fields)
        if comma := next((cell for cell in wanted if re.fullmatch(r"[-+]?\d+,[\d.]+", cell)), None):
            raise EgoposeError(f"{path}, row {number}: {comma} has a comma; write numbers as in 1234.5.")
        if any(cells):
            result.append(
                validate(kind, {n: c for n, c in zip(names, cells, strict=False) if c}, f"{path}, row {number}")
            )
    return result


def write_table(path: Path, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(headings)
        # A spreadsheet would run a name such as =A1 as a formula.
        writer.writerows([f"'{c}" if isinstance(c, str) and c.startswith(_FORMULA) else c for c in row] for row in rows)
