"""A raw multi-camera recording on disk: each device's frames, on one clock."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from egopose.bodies.registry import Gender
from egopose.capture.boards import BoardSpec
from egopose.capture.clocks import flash_time, match_frames
from egopose.concurrency import prefetched
from egopose.datasets.layouts import frame_number, numbered_images
from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera
from egopose.geometry.resampling import image_size
from egopose.io.files import list_files
from egopose.io.foreign_calibrations import read_yaml
from egopose.io.images import read_rgb
from egopose.io.records import Record, validate
from egopose.io.tables import Row, read_table
from egopose.recordings.hololens import TICKS_PER_SECOND, HeadsetView, read_views
from egopose.recordings.kinect import Kinect
from egopose.recordings.layout import HEADSET, KINECTS
from egopose.recordings.release import Name
from egopose.terminal import say

MIN_KINECTS = 2


class Setup(Record):
    board: BoardSpec
    scene: Name
    start_frame: int = Field(ge=2)
    """The master's first frame with the two people; the flash and the board come before it."""
    interactee: Gender = "neutral"
    camera_wearer: Gender = "neutral"


class _Time(Row):
    frame: int
    seconds: float


@dataclass(frozen=True)
class Device:
    """Once the clocks are aligned, its files go by the master's frame numbers."""

    times: dict[int, float]
    colour: dict[int, Path]
    keypoints: dict[int, Path]
    depth: dict[int, Path]
    masks: dict[int, Path]
    kinect: Kinect | None
    poses: dict[int, HeadsetView]
    """Of the HoloLens, by its timestamps."""

    def headset_view(self, number: int) -> HeadsetView:
        return self.poses[self.timestamp(number)]

    def timestamp(self, number: int) -> int:
        return frame_timestamp(self.colour[number])

    def camera(self, number: int) -> Camera:
        return self.kinect.colour if self.kinect else self.headset_view(number).camera


@dataclass(frozen=True)
class Rig:
    folder: Path
    setup: Setup
    devices: dict[str, Device]
    """The master comes first, and the HoloLens last."""
    clock_offsets: dict[str, float]

    @property
    def kinects(self) -> dict[str, tuple[Device, Kinect]]:
        return {name: (device, device.kinect) for name, device in self.devices.items() if device.kinect}

    @cached_property
    def frames(self) -> list[int]:
        return [number for number in self.devices["master"].times if number >= self.setup.start_frame]


def frame_timestamp(file: Path) -> int:
    """A HoloLens names its frames by their timestamps, which are longer than any frame number."""
    digits = file.stem.partition("_")[0]
    return int(digits) if digits.isdecimal() else -1


def open_rig(folder: Path) -> Rig:
    setup = validate(Setup, read_yaml(folder / "rig.yaml"), folder / "rig.yaml")
    names = [name for name in KINECTS if (folder / name).is_dir()]
    if len(names) < MIN_KINECTS or names[0] != "master" or not (folder / HEADSET).is_dir():
        raise EgoposeError(
            f"{folder} has the views {', '.join(names) or 'of no Kinect'}, too few to locate a body; "
            f"it needs the folders master, {HEADSET}, and at least one of sub_1 to sub_4."
        )
    devices = {name: _kinect(folder / name) for name in names} | {HEADSET: _headset(folder / HEADSET)}
    master = devices["master"].times
    if not (before := [time for number, time in master.items() if number < setup.start_frame]) or len(before) == len(
        master
    ):
        raise EgoposeError(f"{folder / 'rig.yaml'}: start_frame must lie within the master's frames.")
    flashes = {name: _flash(device, before[-1] - before[0], folder / name) for name, device in devices.items()}
    offsets = {name: flash - flashes["master"] for name, flash in flashes.items()}
    return Rig(folder, setup, {name: _renumbered(devices[name], master, offsets[name]) for name in devices}, offsets)


def _kinect(folder: Path) -> Device:
    colour, rows = numbered_images(folder / "color"), read_table(folder / "times.csv", _Time)
    times = {row.frame: row.seconds for row in sorted(rows, key=lambda row: row.frame) if row.frame in colour}
    if twice := [row.frame for row in rows if times.get(row.frame, row.seconds) != row.seconds]:
        raise EgoposeError(f"{folder / 'times.csv'} has two times for frame {twice[0]}; keep one.")
    if untimed := len(colour) - len(times):
        say(f"Leaving out {untimed:,} frames of {folder / 'color'}, which have no row in times.csv.")
    steps = np.diff(list(times.values()))
    if not len(steps) or steps.min() <= 0 or np.median(steps) > 2:
        raise EgoposeError(f"{folder / 'times.csv'} must give rising times, in seconds, for the frames in color/.")
    keypoints = {frame_number(file.name) or 0: file for file in _json_files(folder)}
    depth, masks = (numbered_images(folder / kind) for kind in ("depth", "masks"))
    kinect = Kinect.read(folder)
    _require_size(colour[min(times)], kinect.colour, "Color.json")
    return Device(times, colour, keypoints, depth, masks, kinect, {})


def _headset(folder: Path) -> Device:
    poses = read_views(folder / "pv.txt")
    files = list_files(folder / "color", (".jpg", ".jpeg", ".png")) if (folder / "color").is_dir() else []
    colour = {frame_timestamp(file): file for file in files if frame_timestamp(file) in poses}
    if not colour:
        raise EgoposeError(f"{folder / 'color'} has no image that is named by a timestamp in pv.txt.")
    first = min(colour)
    _require_size(colour[first], poses[first].camera, "pv.txt")
    times = {stamp: (stamp - first) / TICKS_PER_SECOND for stamp in sorted(colour)}
    return Device(times, colour, {frame_timestamp(file): file for file in _json_files(folder)}, {}, {}, None, poses)


def _require_size(file: Path, camera: Camera, calibration: str) -> None:
    """Keypoints do not say what size their image had, so they are taken to be in the calibration's pixels."""
    if (size := image_size(read_rgb(file))) != camera.size:
        raise EgoposeError(
            "{} is {}×{}, and {} is for {}×{}; give the frames and their keypoints as they were recorded.".format(
                file, *size, calibration, *camera.size
            )
        )


def _json_files(folder: Path) -> list[Path]:
    return list_files(folder / "keypoints", (".json",)) if (folder / "keypoints").is_dir() else []


def _flash(device: Device, span: float, subject: Path) -> float:
    """Searched for in as many seconds of the device's own as the master has before its start."""
    first = next(iter(device.times.values()))
    early = {number: time for number, time in device.times.items() if time - first <= span + 1e-6}
    brightness = list(prefetched(lambda number: np.mean(cv2.mean(read_rgb(device.colour[number]))[:3]), early))
    return flash_time(np.array(list(early.values())), np.array(brightness), subject)


def _renumbered(device: Device, master: dict[int, float], offset: float) -> Device:
    own, times = list(device.times), np.array(list(device.times.values())) - offset
    partners = match_frames(np.array(list(master.values())), times)
    pairs = {number: own[partner] for number, partner in zip(master, partners, strict=True) if partner >= 0}
    changes = {
        kind: {number: values[partner] for number, partner in pairs.items() if partner in values}
        for kind in ("times", "colour", "keypoints", "depth", "masks")
        for values in [getattr(device, kind)]
    }
    return replace(device, **changes)  # type: ignore[arg-type]
