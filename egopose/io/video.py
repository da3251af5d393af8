"""Video files, through PyAV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np

from egopose.errors import EgoposeError
from egopose.io.files import atomic
from egopose.io.images import MAX_PIXELS, Rgb

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".wmv")
# Playlists are left out: they can name other files and addresses.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf"
_TICKS_PER_SECOND = 90_000
# Writers differ on whether a duration includes the last frame.
_SLACK_SECONDS = 0.2


@dataclass(frozen=True)
class VideoFrame:
    number: int
    time: float
    """Seconds since the first frame, by the file's own timestamps."""
    read: Callable[[], Rgb]


class VideoReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._decoded, self._damaged_packets, self._seconds_read = 0, 0, 0.0
        with self._open() as (container, stream):
            self._period = 1 / float(stream.guessed_rate or 30)
            self._is_avi = container.format.name == "avi"
            self._listed_frames = _listed_frames(container, stream)
            self._promised_seconds = _promised_seconds(container, stream)
            self.announced_frames = (self._listed_frames or stream.frames) if stream.frames else None

    def __iter__(self) -> Iterator[VideoFrame]:
        self._decoded, self._damaged_packets, self._seconds_read = 0, 0, 0.0
        with self._open() as (container, stream):
            start, stamp, time = None, 0.0, 0.0
            for number, frame in enumerate(self._decode(container, stream)):
                ticks = frame.dts if self._is_avi else frame.pts  # AVI stores no times of presentation
                stamp = stamp + self._period if ticks is None else float(ticks * (stream.time_base or 0))
                start = stamp if start is None else start
                # Some containers repeat or reorder their stamps.
                time = stamp - start if not number or stamp - start > time else time + 1e-3 * self._period
                self._decoded += 1
                yield VideoFrame(number, time, partial(_as_displayed, frame))

    def lost_frames(self) -> int:
        """In the last pass: those that were damaged, or cut off the file's end."""
        missing = self._promised_seconds - self._seconds_read
        cut_off = round(missing / self._period) if missing > self._period + _SLACK_SECONDS else 0
        return max(self._damaged_packets, self._listed_frames - self._decoded, cut_off)

    def _decode(self, container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        try:
            for packet in container.demux():  # of every stream, since the sound may outlast the picture
                if (ticks := packet.dts if self._is_avi else packet.pts) is not None:
                    end = float((ticks + (packet.duration or 0)) * packet.time_base)
                    self._seconds_read = max(self._seconds_read, end)
                try:
                    yield from stream.decode(packet) if packet.stream is stream else ()
                except av.FFmpegError:
                    self._damaged_packets += 1
        except av.FFmpegError:
            self._damaged_packets += 1

    @contextmanager
    def _open(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        try:
            container = av.open(f"file:{self.path.resolve()}", container_options={"format_whitelist": _CONTAINERS})
        except av.FFmpegError:
            raise EgoposeError(f"{self.path} is empty, cut off or not a video; copy or export it again.") from None
        with container:
            stream = next(iter(container.streams.video), None)
            if stream is None or stream.codec_context is None:
                raise EgoposeError(f"{self.path} holds no video that can be decoded; export it as H.264.")
            if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
                raise EgoposeError(f"{self.path} is over {MAX_PIXELS // 2**20} megapixels a frame; shrink it.")
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            yield container, stream


def _listed_frames(container: av.container.InputContainer, stream: av.VideoStream) -> int:
    """Only MP4 and MOV list every frame. Trimming one hides frames, but keeps them in its count."""
    return sum(not entry.is_discard for entry in stream.index_entries) if "mov" in container.format.name else 0


def _promised_seconds(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    """From the headers that outlast a cut. An AVI counts ticks as its frames, whether or not they hold a picture."""
    if container.format.name == "avi":
        return float(stream.frames * (stream.time_base or 0))
    return (container.duration or 0) / av.time_base if "matroska" in container.format.name else 0


def _as_displayed(frame: av.VideoFrame) -> Rgb:
    """Turned and mirrored as a player would."""
    image = frame.to_ndarray(format="rgb24")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        (xx, xy), (yx, yy) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
        image, across, down = (image, xx, yy) if abs(xx) >= abs(xy) else (image.swapaxes(0, 1), yx, xy)
        image = image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
    return np.ascontiguousarray(image)


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[Rgb, float], None]]:
    """H.264 in MP4, which browsers play. Call what it yields with each picture and its time in seconds."""
    options = {"movflags": "+faststart"}
    with atomic(path) as file, av.open(f"file:{file.resolve()}", "w", "mp4", container_options=options) as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast", "crf": "22"})
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, _TICKS_PER_SECOND)
        last_tick = -1

        def write(picture: Rgb, time: float) -> None:
            nonlocal last_tick
            if last_tick < 0:
                codec.height, codec.width = (side // 2 * 2 for side in picture.shape[:2])
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts = last_tick = max(round(time * _TICKS_PER_SECOND), last_tick + 1)
            frame.time_base = Fraction(1, _TICKS_PER_SECOND)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())
