"""What the downloads' readers share: finding folders however they were unpacked, and checking guesses."""

import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat

from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera
from egopose.geometry.skeleton import JOINT_COUNT, bone_lengths, seems_mirrored
from egopose.io.calibration import find_camera, read_own_camera
from egopose.io.files import list_files, list_folders
from egopose.io.images import IMAGE_SUFFIXES
from egopose.io.pickles import read_pickle
from egopose.io.records import Record
from egopose.synthesis.layout import Split

OWN_CAMERA = "egopose_camera.json"
MAX_NESTING = 6
# These hold an entry for every frame, and never a sequence.
_PER_FRAME = re.compile(r"(imgs?|segs?|depths?(_no_?body)?|rendered|img_\d+|(train|val)_(images|segmentations))")
# Of a thigh or shin, in metres, with room for bad labels.
_PLAUSIBLE_LEG_BONE = (0.15, 1.0)
_THIGHS_AND_SHINS = (7, 8, 11, 12)
_FARTHEST_NECK = 0.7
_MOST_MIRRORED = 0.8


def folders_below(folder: Path, matches: Callable[[Path], bool], depth: int = 0) -> Iterator[Path]:
    """`folder`, or the folders below it, that match."""
    if matches(folder):
        yield folder
    elif depth < MAX_NESTING and not (depth and _PER_FRAME.fullmatch(folder.name)):
        for child in list_folders(folder):
            yield from folders_below(child, matches, depth + 1)


def find_folders(root: Path, matches: Callable[[Path], bool], what: str) -> list[Path]:
    """At least one. `what` says in an error what was looked for."""
    if not root.is_dir():
        raise EgoposeError(f"{root} is not a folder; unpack the download there, or give its root.")
    if not (found := list(folders_below(root.resolve(), matches))):
        present = ", ".join(sorted(entry.name for entry in root.iterdir())[:6]) or "nothing"
        raise EgoposeError(f"Expected {what} in or below {root}, and found {present}; check the root.")
    return found


def find_sequences(root: Path, needed: str, what: str) -> list[Path]:
    """Folders with the file `needed`. One with only its images is refused, or a split would shrink unseen."""
    found = find_folders(root, lambda folder: (folder / needed).is_file(), what)
    depths = {len(folder.parts) for folder in found}
    for folder in folders_below(root.resolve(), lambda folder: (folder / "imgs").is_dir()):
        if len(folder.parts) in depths and not (folder / needed).is_file():
            raise EgoposeError(f"{folder} has images but no {needed}; unpack it again, or move it away.")
    return found


def find_folder(root: Path, matches: Callable[[Path], bool], what: str) -> Path:
    first, *others = find_folders(root, matches, what)
    if others:
        raise EgoposeError(f"Found {what} at both {first} and {others[0]}; give a root with one.")
    return first


def by_name(folders: Sequence[Path], name: Callable[[Path], str] = lambda folder: folder.name) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for folder in folders:
        if named.setdefault(name(folder), folder) != folder:
            raise EgoposeError(f"{named[name(folder)]} and {folder} are the same sequence; give a root with one.")
    return named


def camera_of(folders: Iterable[Path], option: str | None, published: str) -> Camera:
    """The option's; or else the one that `egopose capture` left in the sequences, or else the data set's."""
    if option:
        return find_camera(option)
    cameras = {
        f: read_own_camera(f / OWN_CAMERA) if (f / OWN_CAMERA).is_file() else find_camera(published) for f in folders
    }
    kinds = {camera.fingerprint(): (folder, camera) for folder, camera in cameras.items()}
    if not kinds:
        return find_camera(published)
    (first, largest), *others = sorted(kinds.values(), key=lambda kind: kind[1].size, reverse=True)
    for folder, camera in others:
        if not _same_but_for_size(largest, camera):
            raise EgoposeError(
                f"{first} and {folder} were taken with different cameras; give each camera a root of its own."
            )
    return largest


def _same_but_for_size(first: Camera, second: Camera) -> bool:
    """By their rays, since one lens calibrated at two sizes has two sets of terms."""
    if abs(first.size[0] / first.size[1] * second.size[1] / second.size[0] - 1) > 0.01:
        return False
    ours, theirs = (camera.resized((32, 32)).pixel_rays() for camera in (first, second))
    return bool((ours - theirs)[first.sees(ours)].abs().max() < 5e-3)


def frame_number(name: str) -> int | None:
    digits = re.search(r"(\d{1,12})\D*$", Path(name).stem)
    return int(digits[1]) if digits else None


def numbered_images(folder: Path) -> dict[int, Path]:
    """By the last number in their names."""
    images: dict[int, Path] = {}
    for file in list_files(folder, IMAGE_SUFFIXES) if folder.is_dir() else ():
        if (number := frame_number(file.name)) is not None and (other := images.setdefault(number, file)) != file:
            raise EgoposeError(f"{other} and {file.name} both end in the frame number {number}; move one away.")
    return images


def existing(path: Path) -> Path | None:
    return path if path.is_file() else None


def mismatch(source: object, option: str, expected: str, found: str) -> EgoposeError:
    return EgoposeError(f"{source}: expected {expected}, and found {found}; set the option {option}.")


def require_sequences(named: Iterable[str], sequences: Collection[str], source: object, option: str) -> None:
    if unknown := set(named) - set(sequences):
        raise mismatch(source, option, f"a sequence {min(unknown)!r}", ", ".join(list(sequences)[:8]))


def label_files(folder: Path, names: Mapping[int, str], pattern: str, option: str) -> dict[int, Path]:
    """A label may be absent, as its archive can be; a folder of it that fits no image means a wrong guess."""
    files = {number: folder / name for number, name in names.items() if (folder / name).is_file()}
    top = folder / pattern.partition("{")[0].rpartition("/")[0]
    if names and not files and top.is_dir() and (entry := next(top.iterdir(), None)):
        raise mismatch(folder, option, next(iter(names.values())), str(entry.relative_to(folder)))
    return files


def read_entries(path: Path, keys: Mapping[str, str]) -> list[dict[str, Any]]:
    """A pickled list of dicts that have these keys; each maps to the option that names it."""
    entries = read_pickle(path)
    if not isinstance(entries, list | tuple) or not all(isinstance(entry, dict) for entry in entries):
        raise EgoposeError(f"{path}: expected a list of dicts, and found {type(entries).__name__}.")
    for key, option in keys.items():
        if entries and not any(key in entry for entry in entries):
            raise mismatch(path, option, f"the key {key!r}", ", ".join(map(str, entries[0])))
    return list(entries)


def as_pose(value: Any, source: object, scale: float = 1.0) -> np.ndarray | str:
    """The joints in metres, or else why the frame is skipped."""
    if value is None:
        return "no pose"
    pose = np.asarray(value)
    if pose.shape != (JOINT_COUNT, 3) or pose.dtype.kind not in "fiu":
        raise EgoposeError(f"{source}: expected poses of shape (15, 3), and found {pose.dtype} {pose.shape}.")
    if not pose.any():
        return "no pose"
    return (pose * scale).astype(np.float32) if np.isfinite(pose).all() else "a NaN pose"


def leg_bone_length(poses: Sequence[np.ndarray]) -> float:
    sample = torch.from_numpy(np.stack(poses[:: 1 + len(poses) // 1000]))
    return float(bone_lengths(sample)[:, _THIGHS_AND_SHINS].median())


def misplacement(joints: torch.Tensor, in_camera_frame: bool = True) -> str | None:
    """What shows that poses of shape (N, 15, 3) are in the wrong axes."""
    if in_camera_frame and (neck := float(joints[:, 0].norm(dim=-1).median())) > _FARTHEST_NECK:
        return f"the neck is {neck:.2f} m from the camera, so the poses are not in its frame"
    if seems_mirrored(joints).float().mean() > _MOST_MIRRORED:
        return "the toes point backwards, so an axis is flipped or left and right are swapped"
    return None


def require_metres(poses: Sequence[np.ndarray], source: object) -> None:
    if poses and not _PLAUSIBLE_LEG_BONE[0] < (length := leg_bone_length(poses)) < _PLAUSIBLE_LEG_BONE[1]:
        raise mismatch(source, "pose_scale", "thighs and shins of about 0.4 m", f"{length:.4g} m")


class PoseUnits(Record):
    pose_scale: PositiveFloat = 1.0
    """Metres for each unit of the stored joints."""


class HeldOut(Record):
    """For a download with no official split."""

    validation_sequences: list[str] | None = None
    """By default about a tenth of the training sequences, chosen by name; [] trains on them all."""
    test_sequences: list[str] = []  # noqa: RUF012 (pydantic copies it)

    def assign(self, names: Sequence[str], source: object) -> dict[str, Split]:
        for option in ("validation_sequences", "test_sequences"):
            require_sequences(getattr(self, option) or (), names, source, option)
        rest = [name for name in names if name not in self.test_sequences]
        validation = set(_carve(rest) if self.validation_sequences is None else self.validation_sequences)
        splits: dict[str, Split] = {name: "val" if name in validation else "train" for name in rest}
        return splits | dict.fromkeys(self.test_sequences, "test")


def _carve(names: Sequence[str]) -> list[str]:
    """By a hash of the name, so that a sequence keeps its side when others come and go."""
    lots = {name: zlib.crc32(name.encode()) % 100 for name in names}
    chosen = sorted((name for name in names if lots[name] < 10), key=lots.__getitem__)
    return (chosen or sorted(names, key=lots.__getitem__)[:1])[: len(names) // 2]
