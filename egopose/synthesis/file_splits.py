"""The split of a user's motion or scene file. It goes by name, so it holds when other files come and go."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import get_args

from egopose.synthesis.layout import Split, split_of

Subject = Callable[[PurePosixPath], str]
"""From a file's name within the user's folder to that of the group it must stay with."""

# Not arbitrary: with it, CMU's subjects fall into the splits that they had for the bundled model.
_SALT = 2032038


def motion_subject(name: PurePosixPath) -> str:
    """CMU's names, such as 02_01, say it wherever the file lies. A date, or KIT's 912_3_01, does not."""
    first = name.stem.partition("_")[0]
    return first if re.match(r"\d{2,3}_\d{2,3}(?!_?\d)", name.stem) else name.parent.name or first


def scene_subject(name: PurePosixPath) -> str:
    return name.stem


def files_of[T](split: Split, files: Mapping[str, T], subject: Subject) -> list[T]:
    return [files[name] for name, side in splits_of(files, subject).items() if side == split]


def splits_of(files: Mapping[str, object], subject: Subject) -> Mapping[str, str]:
    chosen = {name: _chosen_split(name) for name in files}
    sides = {name: chosen[name] or _drawn_split(name, subject) for name in files}
    if "train" not in sides.values():  # one scan is surely meant for training
        return {name: side or "train" for name, side in chosen.items()}
    return sides


def _chosen_split(name: str) -> str | None:
    return next((folder for folder in name.lower().split("/")[:-1] if folder in get_args(Split)), None)


@cache
def _drawn_split(name: str, subject: Subject) -> Split:
    digest = hashlib.sha256(os.fsencode(f"{_SALT} {subject(PurePosixPath(name)).lower()}")).digest()
    return split_of(int.from_bytes(digest) % 10)
