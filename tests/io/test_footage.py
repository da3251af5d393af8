from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from egopose.errors import EgoposeError, UnreadableFile
from egopose.io.footage import open_footage
from egopose.io.images import encode, read_rgb, read_shrunk

PICTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8), (128, 96))
JPEG = encode(PICTURE, ".jpg")


def read(content):
    Path("a.jpg").write_bytes(content)
    return read_rgb(Path("a.jpg"))


@pytest.mark.parametrize("filling", [b"", bytes(2000)])
def test_a_jpeg_with_a_hole_is_refused(filling):
    with pytest.raises(UnreadableFile, match=r"a\.jpg is damaged"):
        read(JPEG[:3000] + filling + JPEG[5000:])


PADDED = JPEG[:-2] + bytes(500) + JPEG[-2:]
QUIRKS = {
    "padding after": JPEG + bytes(99),
    "padding within": PADDED,
    "a stale buffer": PADDED + JPEG[-3000:],
    "broken tags": JPEG[:2] + b"\xff\xe1\x00\x0cExif\0\0II*\0" + JPEG[2:],
}


@pytest.mark.parametrize("content", QUIRKS.values(), ids=QUIRKS)
def test_a_cameras_quirks_change_nothing(content):
    assert np.array_equal(read(content), read(JPEG))


@pytest.mark.parametrize(("mode", "turned"), [("RGB", False), ("RGB", True), ("CMYK", False), ("L", False)])
def test_jpeg_files_of_each_kind_read_as_they_show(mode, turned):
    image, tags = Image.fromarray(PICTURE).convert(mode), Image.Exif()
    tags[0x0112] = 6 if turned else 1
    image.save("a.jpg", quality=98, subsampling=0, exif=tags)
    shown = np.rot90(np.asarray(image.convert("RGB")), -turned)
    assert np.abs(read_rgb(Path("a.jpg")) - shown.astype(int)).mean() < 2
    small, factor = read_shrunk(Path("a.jpg"), lambda size: 5)
    assert factor == (1 if turned else 4) and len(small) * factor == len(shown)


@pytest.mark.parametrize(
    ("numbers", "steps"),
    [
        ([3, 4, 9], [0, 1, 6]),
        ([0, 2, 2000], [0, 1, 1000]),
        ([0, 33, 67], [0, 1, 2]),
        (["a1", "a2", "b7"], [0, 1, 2]),
        ([f"20240101_12{time}" for time in ("0040", "0050", "0100")], [0, 1, 2]),
        ([f"20240101_12{time}" for time in ("0059920", "0059960", "0100000")], [0, 1, 2]),
        ([f"20240101_120000_{count}" for count in ("001", "002", "005")], [0, 1, 4]),
    ],
)
def test_gaps_in_evenly_numbered_files_are_missing_frames(numbers, steps):
    for number in numbers:
        Path(f"img_{number}.jpg").touch()
    assert [shot.time for shot in open_footage(".", fps=4)] == [step / 4 for step in steps]
    with pytest.raises(EgoposeError, match="frame rate"):
        open_footage(".", fps=np.inf)


@pytest.mark.parametrize(
    "stems", [("1700000000.0625", "1700000000.25", "1700000000.5", "1700000001"), ("take1.2", "take1.10", "take2.1")]
)
def test_decimals_count_as_such_only_in_a_clocks_time(stems):
    for stem in stems:
        Path(f"{stem}.jpg").touch()
    assert [shot.name for shot in open_footage(".")] == [f"{stem}.jpg" for stem in stems]
