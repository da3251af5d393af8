import numpy as np
import OpenEXR
import pytest

from egopose.errors import EgoposeError
from egopose.io.images import read_exr

DEPTH = 2.5


def exr(folder, values):
    channels = {name: np.full((4, 6), value, np.float32) for name, value in values.items()}
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(str(folder / "map.exr"))
    return folder / "map.exr"


@pytest.mark.parametrize(
    "values",
    [
        {"V": DEPTH},
        {"R": DEPTH, "G": DEPTH, "B": DEPTH, "A": 1},
        {"R": DEPTH, "G": DEPTH, "B": DEPTH, "Z": 0},
        {"R": 0.1, "G": 0.2, "B": 0.3, "A": 1, "Z": DEPTH},
        {"ViewLayer.Combined.B": 0.3, "ViewLayer.Normal.Z": 1, "ViewLayer.Depth.Z": DEPTH},
    ],
)
def test_depth_is_found_among_a_renders_channels(tmp_path, values):
    assert (read_exr(exr(tmp_path, values)) == DEPTH).all()


@pytest.mark.parametrize("names", [("U", "V"), ("Left.Depth.Z", "Right.Depth.Z")])
def test_an_ambiguous_render_is_refused(tmp_path, names):
    with pytest.raises(EgoposeError, match=", ".join(names)):
        read_exr(exr(tmp_path, dict.fromkeys(names, DEPTH)))
