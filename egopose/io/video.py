"""Video files, through PyAV."""

import math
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
# sortdts reads an AVI by its index, without which the frames after a damaged stretch would move up.
_DEMUXING = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf", "fflags": "+sortdts"}
_TICKS_PER_SECOND = 90_000
# Writers differ on whether a duration includes the last frame.
_SLACK_SECONDS = 0.2
_MOST_BYTES_BETWEEN_PACKETS = 1024
_MOST_REORDERED_FRAMES = 16


@dataclass(frozen=True)
class VideoFrame:
    number: int
    time: float
    """Seconds since the first frame, by the file's own timestamps."""
    read: Callable[[], Rgb]


@dataclass
class _Pass:
    """What one reading of the file has met so far."""

    decoded: int = 0
    number: int = -1
    damaged_packets: int = 0
    seconds: float = 0.0
    damaged_until: float = -math.inf
    """The ticks of the first key frame after the latest damage."""


class VideoReader:
    def __init__(self, path: Path) -> None:
        self.path, self._pass = path, _Pass()
        with self._open() as (container, stream):
            self._period = 1 / float(stream.guessed_rate or 30)
            self._is_avi = container.format.name == "avi"
            self._listed_frames = _listed_frames(container, stream)
            self._promised_seconds = _promised_seconds(container, stream)
            self.announced_frames = (self._listed_frames or stream.frames) if stream.frames else None

    def __iter__(self) -> Iterator[VideoFrame]:
        """Frames lost to damage keep their numbers, so that later ones still meet their depth maps and labels."""
        self._pass = seen = _Pass()
        with self._open() as (container, stream):
            start, former_start, stamp, time = None, math.inf, 0.0, 0.0
            leeway = _MOST_REORDERED_FRAMES * self._period
            for frame in self._decode(container, stream):
                ticks, previous = self._ticks(frame), stamp
                stamp = stamp + self._period if ticks is None else float(ticks * (stream.time_base or 0))
                if start is None:
                    start, seen.number = stamp, self._first_number(stream, stamp)
                else:
                    # Elsewhere a gap is only a variable frame rate.
                    near_damage = ticks is not None and ticks <= seen.damaged_until
                    seen.number += max(1, round((stamp - previous) / self._period)) if near_damage else 1
                    if previous - stamp > leeway:  # as where recordings were joined
                        former_start, start = start, stamp - time - self._period
                    elif 0 < stamp - former_start - time < leeway:  # it was only a damaged stamp
                        start = former_start
                    # Some containers repeat or reorder their stamps.
                    time = stamp - start if stamp - start > time else time + 1e-3 * self._period
                seen.decoded += 1
                yield VideoFrame(seen.number, time, partial(_as_displayed, frame))

    def lost_frames(self) -> int:
        """In the last pass: those that were damaged, or cut off the file's end."""
        seen = self._pass
        missing = self._promised_seconds - seen.seconds
        cut_off = round(missing / self._period) if missing > self._period + _SLACK_SECONDS else 0
        passed_over = seen.number + 1 - seen.decoded
        return max(seen.damaged_packets, self._listed_frames - seen.decoded, passed_over + cut_off)

    def _first_number(self, stream: av.VideoStream, stamp: float) -> int:
        late = stamp - float((stream.start_time or 0) * (stream.time_base or 0))
        return max(0, round(late / self._period)) if self._pass.damaged_packets else 0

    def _ticks(self, item: av.Packet | av.VideoFrame) -> int | None:
        return item.dts if self._is_avi else item.pts  # AVI stores no times of presentation

    def _decode(self, container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        seen = self._pass
        try:
            # Of every stream, since the sound may outlast the picture.
            for packet, follows_damage in _packets(container):
                if (ticks := self._ticks(packet)) is not None:
                    seen.seconds = max(seen.seconds, float((ticks + (packet.duration or 0)) * packet.time_base))
                if follows_damage:
                    seen.damaged_until = math.inf
                if packet.stream is not stream:
                    continue
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    seen.damaged_packets, seen.damaged_until = seen.damaged_packets + 1, math.inf
                    continue
                if seen.damaged_until == math.inf and packet.is_keyframe and not follows_damage and ticks:
                    seen.damaged_until = ticks
                yield from frames
        except av.FFmpegError:
            seen.damaged_packets += 1

    @contextmanager
    def _open(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        try:
            container = av.open(f"file:{self.path.resolve()}", container_options=_DEMUXING)
        except av.FFmpegError:
            raise EgoposeError(
                f"{self.path} is empty, cut off or not a video in MP4, MOV, MKV, WebM, AVI, MPEG or WMV; "
                "copy it again, or export it as one of those."
            ) from None
        with container:
            stream = next(iter(container.streams.video), None)
            if stream is None or stream.codec_context is None:
                raise EgoposeError(f"{self.path} holds no video that can be decoded; export it as H.264.")
            if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
                raise EgoposeError(f"{self.path} is over {MAX_PIXELS // 2**20} megapixels a frame; shrink it.")
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            yield container, stream


def _packets(container: av.container.InputContainer) -> Iterator[tuple[av.Packet, bool]]:
    """With whether the demuxer may just have passed over damage."""
    is_matroska, read_to, was_corrupt = "matroska" in container.format.name, 0, False
    for packet in container.demux():
        # Matroska shows it only by the unread bytes, and a transport stream marks the packet before.
        place = packet.pos or 0
        jumped = is_matroska and 0 < read_to < place - _MOST_BYTES_BETWEEN_PACKETS
        yield packet, jumped or was_corrupt or packet.is_corrupt
        read_to, was_corrupt = max(read_to, place) + packet.size, packet.is_corrupt  # laced sound shares a place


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
