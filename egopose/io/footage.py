"""What a user can point a command at: an image, a folder of images, a video, or a live camera."""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from os import PathLike
from pathlib import Path

import cv2

from egopose.concurrency import read_ahead
from egopose.errors import EgoposeError
from egopose.geometry.camera import Size
from egopose.io.files import list_files
from egopose.io.images import IMAGE_SUFFIXES, Rgb, read_rgb

_DATE_AND_TIME = re.compile(r"20\d\d\D?[01]\d\D?[0-3]\d\D?[0-2]\d[0-5]\d[0-5]\d(\d{3}){0,2}\D*$")


@dataclass(frozen=True)
class Shot:
    name: str | int
    """A file's name, or a frame's number."""
    time: float | None
    read: Callable[[], Rgb]
    """Raises UnreadableFile for a damaged image."""
    stamp: str = ""
    """Changes when its image file or depth map does."""


class Footage:
    name: str
    length: int | None = None
    fps: float | None = None
    """As the user gave it."""
    stamp = ""
    """Of footage that is one file."""
    files: Sequence[Path] = ()
    """Of footage that is images."""
    wanted_size: Size | None = None
    """Of a live camera, which may give another."""
    timed = True
    repeatable = True

    def __iter__(self) -> Iterator[Shot]:
        raise NotImplementedError

    def damage(self) -> str | None:
        """What the last pass could not read, besides single shots."""
        return None


def open_footage(source: str | PathLike[str], fps: float | None = None, live_size: Size | None = None) -> Footage:
    """`fps` makes a folder's images a sequence. `camera:0` is the first attached camera, asked for `live_size`."""
    path = Path(source)
    if fps is not None and not 0.001 <= fps <= 100_000:
        raise EgoposeError(f"The frame rate is {fps:g}; give it in frames a second, such as 25.")
    if not path.exists():
        if live := re.fullmatch(r"camera:(\d{1,3})", str(source)):
            return _Live(int(live[1]), live_size)
        raise EgoposeError(f"{path} does not exist; give an image, a folder of images, a video, or camera:0.")
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return _Images(path, fps)
    if fps:
        raise EgoposeError(f"{path} has timestamps of its own; a frame rate is only for folders of images.")
    return _Video(path)


def file_name(name: str | int) -> str:
    """A video's frames are named as the data sets name theirs."""
    return name if isinstance(name, str) else f"img_{name:06d}.jpg"


def file_stamp(file: Path) -> str:
    return f"{file.stat().st_size}-{file.stat().st_mtime_ns}" if file.exists() else ""


class _Images(Footage):
    def __init__(self, path: Path, fps: float | None) -> None:
        self.files = list_files(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
        if not self.files:
            raise EgoposeError(f"{path} holds no images ({', '.join(IMAGE_SUFFIXES)}); check the folder.")
        self.name, self.length, self.fps, self.timed = (str(path.resolve()), len(self.files), fps, fps is not None)

    def __iter__(self) -> Iterator[Shot]:
        for file, step in zip(self.files, self._steps(), strict=True):
            yield Shot(file.name, self.fps and step / self.fps, partial(read_rgb, file), file_stamp(file))

    def _steps(self) -> list[int]:
        """Frames since the first. Where names count up in even steps but for gaps, the gaps are missing frames."""
        names = [re.fullmatch(r"(.*?)(\d{1,9})\D*", file.stem) for file in self.files]
        numbers = [int(name[2]) for name in names if name]
        steps = [later - earlier for earlier, later in zip(numbers, numbers[1:], strict=False)]  # noqa: RUF007
        unit, one_series = min(steps, default=0), len({name and name[1] for name in names}) == 1
        by_the_clock = _DATE_AND_TIME.search(self.files[0].stem)  # a minute's end is no gap
        if one_series and not by_the_clock and unit > 0 and math.gcd(*steps) == unit:
            return [(number - numbers[0]) // unit for number in numbers]
        return list(range(len(names)))


class _Video(Footage):
    def __init__(self, path: Path) -> None:
        from egopose.io.video import VideoReader  # FFmpeg is slow to load

        self.reader = VideoReader(path)
        self.name, self.length, self.stamp = str(path.resolve()), self.reader.announced_frames, file_stamp(path)

    def __iter__(self) -> Iterator[Shot]:
        return (Shot(frame.number, frame.time, frame.read) for frame in read_ahead(self.reader, 4))

    def damage(self) -> str | None:
        lost = self.reader.lost_frames()
        return f"{lost:,} frames of {self.reader.path} could not be decoded" if lost else None


class _Live(Footage):
    repeatable = False

    def __init__(self, index: int, size: Size | None) -> None:
        self.index, self.wanted_size, self.name = index, size, f"camera:{index}"
        self._failure: str | None = None

    def damage(self) -> str | None:
        return self._failure

    def __iter__(self) -> Iterator[Shot]:
        capture = cv2.VideoCapture(self.index)
        try:
            if not capture.isOpened():
                raise EgoposeError(f"{self.name} cannot be opened; check that it is attached and not in use.")
            if self.wanted_size:  # or OpenCV would take 640×480, whatever was calibrated
                # Uncompressed, USB 2 carries only a few large frames a second.
                capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
                capture.set(cv2.CAP_PROP_FRAME_WIDTH, self.wanted_size[0])
                capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self.wanted_size[1])
            capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # the newest frame, not a queue of old ones
            start = time.monotonic()
            for number in count():
                found, image = capture.read()
                if not found:
                    self._failure = f"{self.name} gave no more frames after {number:,}"
                    return
                yield Shot(number, time.monotonic() - start, partial(cv2.cvtColor, image, cv2.COLOR_BGR2RGB))
        finally:
            capture.release()
