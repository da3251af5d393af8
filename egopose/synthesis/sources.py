"""People, and the user's motion and scene files, each kept to one split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import get_args

import numpy as np
from cachetools import LRUCache, cached

from egopose.errors import EgoposeError
from egopose.io.amass import find_amass
from egopose.io.files import files_below, list_files, list_folders, sha256
from egopose.io.meshes import MESH_SUFFIXES
from egopose.synthesis.body import template
from egopose.synthesis.file_splits import files_of, motion_subject, scene_subject, splits_of
from egopose.synthesis.layout import Split, UpAxis, split_of
from egopose.synthesis.posture import Motion
from egopose.synthesis.retargeting import Clip
from egopose.synthesis.scans import Scan
from egopose.synthesis.variation import BORROWED_ARMS, vary
from egopose.terminal import progress

Files = Mapping[str, Path]
"""By their names within the user's folder."""


def choose_person(rng: np.random.Generator, split: Split) -> int:
    return int(rng.choice([n for n in range(len(template().people)) if split_of(n) == split]))


@dataclass(frozen=True)
class ClipFile:
    """Read only once it is chosen, as all of AMASS would take gigabytes in every worker."""

    file: Path
    seconds: float
    varied_with: Sequence[ClipFile] = ()

    def excerpt(self, rng: np.random.Generator, times: np.ndarray) -> Motion:
        motion = _clip(self.file).excerpt(rng, times)
        if not self.varied_with:
            return motion
        if rng.random() < BORROWED_ARMS:
            other = self.varied_with[int(rng.integers(len(self.varied_with)))]
            motion = replace(motion, arms=other.excerpt(rng, times).arms)
        return vary(rng, motion, times)


@dataclass(frozen=True)
class Sources:
    motions: Files
    scenes: Files

    @staticmethod
    def find(motions: Path | None, scenes: Path | None = None) -> Sources:
        clips = [*files_below(motions, (".bvh",)), *find_amass(motions)] if motions and motions.is_dir() else []
        meshes = []
        if scenes and scenes.is_dir():  # no deeper, as a scan's own folders may hold other versions of it
            folders = [scenes, *(folder for folder in list_folders(scenes) if folder.name.lower() in get_args(Split))]
            meshes = [file for folder in folders for file in list_files(folder, MESH_SUFFIXES)]
        return Sources(_named(motions, clips, ".bvh files or AMASS's .npz"), _named(scenes, meshes, "mesh files"))

    @cached_property
    def _clips(self) -> dict[str, ClipFile]:
        """Goes to the workers with the rest."""
        files = progress(self.motions.items(), "Reading motions", len(self.motions))
        return {name: ClipFile(file, _clip(file).seconds) for name, file in files}

    def motion_checksums(self) -> dict[str, str]:
        """With their splits. Each file is read too, so that a bad one is reported before anything is written."""
        sides = splits_of(self.motions, motion_subject)
        return {name: f"{sha256(clip.file)} {sides[name]}" for name, clip in self._clips.items()}

    def scene_checksums(self, up: UpAxis | None) -> dict[str, str]:
        """Likewise, and of the files that each names."""
        found, sides = {}, splits_of(self.scenes, scene_subject)
        for name, file in self.scenes.items():
            found[name] = f"{sha256(file)} {sides[name]}"
            found |= {f"{name}: {other}": value for other, value in Scan(file, up).companions.items()}
        return found

    def clips(self, split: Split, varied: bool = False) -> list[ClipFile]:
        clips = files_of(split, self._clips, motion_subject)
        return [replace(clip, varied_with=clips) for clip in clips] if varied else clips

    def choose_scene(self, rng: np.random.Generator, split: Split) -> Path | None:
        """None if the split has no scene of its own."""
        files = files_of(split, self.scenes, scene_subject)
        return files[rng.integers(len(files))] if files else None


def _named(folder: Path | None, files: list[Path], kind: str) -> Files:
    if folder is None:
        return {}
    if not files:
        raise EgoposeError(f"{folder} is not a folder with {kind} in it; check the option.")
    return {file.relative_to(folder).as_posix(): file.absolute() for file in files}


@cached(LRUCache(256), key=lambda file: (file, file.stat().st_mtime_ns))
def _clip(file: Path) -> Clip:
    return Clip(file)


@lru_cache(4)
def open_scan(file: Path, up: UpAxis | None, checksums: str) -> Scan:
    """`checksums` tells versions of the files apart, in a worker that outlives a data set."""
    return Scan(file, up)
