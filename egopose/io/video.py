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


@dataclass(frozen=True)
class VideoFrame:
    number: int
    time: float
    """Seconds since the first frame, by the file's own timestamps."""
    read: Callable[[], Rgb]


class VideoReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged_packets = 0
        with self._open() as (_, stream):
            self.announced_frames = stream.frames or None

    def __iter__(self) -> Iterator[VideoFrame]:
        self.damaged_packets = 0
        with self._open() as (container, stream):
            period, start, time = 1 / float(stream.average_rate or 30), None, 0.0
            for number, frame in enumerate(self._decode(container, stream)):
                stamp = number * period if frame.time is None else frame.time
                start = stamp if start is None else start
                # Some containers repeat or reorder their stamps.
                time = stamp - start if not number or stamp - start > time else time + 1e-3 * period
                yield VideoFrame(number, time, partial(_upright, frame))

    def _decode(self, container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        try:
            for packet in container.demux(stream):
                try:
                    yield from stream.decode(packet)
                except av.FFmpegError:
                    self.damaged_packets += 1
        except av.FFmpegError:
            self.damaged_packets += 1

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


def _upright(frame: av.VideoFrame) -> Rgb:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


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
