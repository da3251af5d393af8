"""People, and the user's motion and scene files, each kept to one split."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from egopose.errors import EgoposeError
from egopose.io.amass import find_amass
from egopose.io.files import list_files, sha256
from egopose.io.meshes import MESH_SUFFIXES
from egopose.synthesis.body import template
from egopose.synthesis.layout import Split, UpAxis, split_of
from egopose.synthesis.retargeting import Clip
from egopose.synthesis.scans import Scan

Files = Mapping[str, Path]
"""By their names within the user's folder."""


def choose_person(rng: np.random.Generator, split: Split) -> int:
    return int(rng.choice([n for n in range(len(template().people)) if split_of(n) == split]))


@dataclass(frozen=True)
class Sources:
    motions: Files
    scenes: Files

    @staticmethod
    def find(motions: Path | None, scenes: Path | None = None) -> Sources:
        clips = [*list_files(motions, (".bvh",)), *find_amass(motions)] if motions and motions.is_dir() else []
        meshes = list_files(scenes, MESH_SUFFIXES) if scenes and scenes.is_dir() else []
        return Sources(_named(motions, clips, ".bvh files or AMASS's .npz"), _named(scenes, meshes, "mesh files"))

    def motion_checksums(self) -> dict[str, str]:
        """Each file is read too, so that a bad one is reported before anything is written."""
        for file in self.motions.values():
            _clip(file, file.stat().st_mtime_ns)
        return {name: sha256(file) for name, file in self.motions.items()}

    def scene_checksums(self, up: UpAxis | None) -> dict[str, str]:
        """Likewise, and of the files that each names."""
        found = {}
        for name, file in self.scenes.items():
            found[name] = sha256(file)
            found |= {f"{name}: {other}": value for other, value in Scan(file, up).companions.items()}
        return found

    def clips(self, split: Split) -> list[Clip]:
        """A subject is a folder, or else the files that agree up to their first underscore."""
        subjects: dict[str, int] = {}
        return [
            _clip(file, file.stat().st_mtime_ns)
            for name, file in self.motions.items()
            if split_of(subjects.setdefault(name.rpartition("/")[0] or file.stem.partition("_")[0], len(subjects)))
            == split
        ]

    def choose_scene(self, rng: np.random.Generator, split: Split) -> Path | None:
        """None if the split has no scene of its own."""
        files = [file for n, file in enumerate(self.scenes.values()) if split_of(n) == split]
        return files[rng.integers(len(files))] if files else None


def _named(folder: Path | None, files: list[Path], kind: str) -> Files:
    if folder is None:
        return {}
    if not files:
        raise EgoposeError(f"{folder} is not a folder with {kind} in it; check the option.")
    return {file.relative_to(folder).as_posix(): file.absolute() for file in files}


@cache
def _clip(file: Path, modified: int) -> Clip:
    return Clip(file)


@lru_cache(4)
def open_scan(file: Path, up: UpAxis | None, checksums: str) -> Scan:
    """`checksums` tells versions of the files apart, in a worker that outlives a data set."""
    return Scan(file, up)
