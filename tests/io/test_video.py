from fractions import Fraction

import av
import numpy as np
import pytest

from egopose.io.footage import open_footage

PICTURES = np.random.default_rng(0).integers(0, 256, (50, 32, 48, 3), np.uint8)


def record(path, stamps=range(50), codec="libx264", sound_seconds=0, display=None, key_every=250):
    """At 25 frames a second."""
    options = {"movflags": "+faststart"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", container_options=options) as container:
        settings = {"x264-params": "b-adapt=0:scenecut=0"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate=25, width=48, height=32, options=settings)
        stream.codec_context.gop_size = key_every
        sound = container.add_stream("pcm_s16le", rate=8000, layout="mono") if sound_seconds else None
        if display:
            stream.set_display_rotation(*display)
        for stamp, picture in zip(stamps, PICTURES, strict=False):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        for second in range(sound_seconds):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 8000, 8000 * second
            container.mux(sound.encode(silence))
    return path


@pytest.mark.parametrize(
    ("name", "settings", "frames", "seconds_apart"),
    [
        ("trimmed.mp4", {"stamps": range(-20, 30)}, 30, 0.04),
        ("reordered.avi", {}, 50, 0.04),
        ("with empty slots.avi", {"stamps": range(0, 150, 3), "codec": "ffvhuff"}, 50, 0.12),
        ("slower than its header.mkv", {"stamps": range(0, 100, 2)}, 50, 0.08),
        ("longer sound.mkv", {"sound_seconds": 5}, 50, 0.04),
    ],
)
def test_a_whole_video_has_its_times_and_loses_nothing(tmp_path, name, settings, frames, seconds_apart):
    footage = open_footage(record(tmp_path / name, **settings))
    assert [shot.time for shot in footage] == pytest.approx(np.arange(frames) * seconds_apart)
    assert footage.damage() is None


def test_time_goes_on_where_two_recordings_were_joined(tmp_path):
    file = record(tmp_path / "joined.ts")
    file.write_bytes(2 * file.read_bytes())
    assert [shot.time for shot in open_footage(file)] == pytest.approx(np.arange(100) / 25)


def test_one_stray_timestamp_does_not_delay_the_frames_after_it(tmp_path):
    file = record(tmp_path / "stray.ts", key_every=1)
    header = b"\0\0\1\xe0"
    packets, stamp = file.read_bytes().split(header), slice(5, 10)
    packets[40] = packets[40].replace(packets[40][stamp], packets[2][stamp], 1)
    file.write_bytes(header.join(packets))
    assert [shot.time for shot in open_footage(file)] == pytest.approx(np.arange(50) / 25)


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv"])
def test_frames_cut_off_the_end_are_counted(tmp_path, suffix):
    file = record(tmp_path / f"cut.{suffix}")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    footage = open_footage(file)
    left = len(list(footage))
    assert 10 < left < 40
    assert int(footage.damage().split()[0]) == pytest.approx(50 - left, abs=3)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "mpeg4")]
)
def test_frames_after_a_damaged_stretch_keep_their_numbers(tmp_path, name, codec):
    content = bytearray((file := record(tmp_path / name, codec=codec, key_every=5)).read_bytes())
    third = len(content) // 3
    content[third : 2 * third] = bytes(third)
    file.write_bytes(content)
    footage = open_footage(file)
    shots = list(footage)
    assert [shot.name for shot in shots] == [round(25 * shot.time) for shot in shots]
    assert shots[-1].name == 49 and int(footage.damage().split()[0]) == 50 - len(shots) > 5


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_frames_are_turned_and_mirrored_as_displayed(tmp_path, quarters, mirrored):
    stored, shown = (
        next(iter(open_footage(record(tmp_path / f"{n}.mp4", range(1), display=display)))).read()
        for n, display in enumerate([None, (90 * quarters, mirrored)])
    )
    assert np.array_equal(shown, np.rot90(stored, quarters)[:, :: -1 if mirrored else 1])
