"""JSON files whose contents are checked against a pydantic model."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from egopose.errors import EgoposeError, first_problem
from egopose.io.files import MEBIBYTE, require_file, write_bytes

MEND_OR_COPY = "mend it there, or if it is cut off, copy it again."
_STRING_OR_COMMENT = re.compile(rb'("(?:\\.|[^"\\])*+"?)|//[^\r\n]*')


class Record(BaseModel):
    """Typed settings that refuse misspelt keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_json(path: Path, comments: bool = False) -> Any:
    content = require_file(path, 8 * MEBIBYTE).read_bytes()
    try:
        return json.loads(_STRING_OR_COMMENT.sub(rb"\1", content) if comments else content)
    except (ValueError, RecursionError) as error:
        raise EgoposeError(f"{path} is not valid JSON ({error}); {MEND_OR_COPY}") from None


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")


def validate[Model: BaseModel](kind: type[Model], content: Any, source: object) -> Model:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise EgoposeError(f"{source}: {first_problem(error)}.") from None


def read_versioned[Model: BaseModel](kind: type[Model], path: Path) -> Model:
    """Read one of our own formats, refusing versions newer than the model's `format_version`."""
    content = read_json(path)
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise EgoposeError(f"{path} has no format_version, so egopose did not write it; check the path.")
    if version > kind.model_fields["format_version"].default:
        raise EgoposeError(f"{path} has format version {version}; upgrade egopose to read it.")
    return validate(kind, content, path)
