import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose.datasets.augmentation import Augmentation, move
from egopose.datasets.cache import FrameCache, TrainingSize
from egopose.datasets.mixture import Mixture
from egopose.datasets.registry import open_dataset
from egopose.datasets.sample import Sample
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.skeleton import MIRRORED
from egopose.io.images import write_image
from egopose.models.framing import Framing

CAMERA = CALIBRATIONS["sceneego"].resized((320, 256))


@given(st.booleans(), st.floats(-3, 3), st.floats(0.8, 1.2), st.floats(-15, 15))
def test_augmentation_moves_everything_together(mirror, angle, zoom, shift):
    """The image and the maps each hold a spot at the right wrist."""
    joints = np.tile(np.float32([0, 0, 1]), (15, 1))
    joints[3] = (0.3, -0.2, 0.5)
    u, v = CAMERA.project(torch.from_numpy(joints[3])).round().long().tolist()
    spot = np.zeros((256, 320), np.uint8)
    spot[v - 4 : v + 5, u - 4 : u + 5] = 14
    sample = Sample(
        np.dstack([spot] * 3), CAMERA, joints, spot, scene_depth=np.float32(spot[::2, ::2]), floor=joints[3]
    )
    moved = move(sample, mirror, angle, zoom, (shift, -shift))
    wrist = moved.joints[MIRRORED[3] if mirror else 3]
    pixel = moved.camera.project(torch.from_numpy(wrist)).numpy()
    for values, scale in ((moved.image[..., 0] > 7, 1), (moved.mask == 14 + mirror, 1), (moved.scene_depth > 0, 2)):
        assert (np.argwhere(values).mean(0)[::-1] + 0.5) * scale - 0.5 == pytest.approx(pixel, abs=1.2 * scale)
    np.testing.assert_allclose(moved.floor, wrist, atol=1e-6)


@given(st.lists(st.tuples(st.integers(1, 500), st.integers(1, 5)), min_size=1, max_size=3))
def test_a_mixture_keeps_its_ratio_and_shows_every_frame(sources):
    sizes, shares = zip(*sources, strict=True)
    mixture = Mixture([range(size) for size in sizes], shares, Augmentation(), seed=0)
    draws = [mixture.locate(draw) for draw in range(100 * sum(shares))]
    assert Counter(source for source, _ in draws) == {n: 100 * share for n, share in enumerate(shares)}
    assert len(set(draws)) == sum(min(size, 100 * share) for size, share in sources)


def test_the_cache_decodes_once_and_notices_changes(synthetic, tmp_path, monkeypatch):
    root = shutil.copytree(synthetic, tmp_path / "set")
    reader, decoded = open_dataset("synthetic", root), []
    load = reader.load
    monkeypatch.setattr(reader, "load", lambda frame: decoded.append(frame.number) or load(frame))

    def fill(side):
        decoded.clear()
        size = TrainingSize(Framing("lens", reader.camera), (side, side), (16, 16))
        return FrameCache(tmp_path / "cache", reader).fill(reader.index("val"), size)

    assert fill(64)[0].image.shape == (64, 64, 3) and len(decoded) == 4
    assert len(fill(64)) == 4 and not decoded
    assert fill(32)[0].image.shape == (32, 32, 3) and len(decoded) == 4
    frames = reader.index("val").frames
    write_image(frames[0].image, np.full((256, 320, 3), 200, np.uint8))
    frames[1].image.write_bytes(b"damaged")
    cached = fill(64)
    assert decoded == [0, 1] and cached[0].image[32, 32].tolist() == [200] * 3
    assert cached.index.skipped["unreadable files"] == 1
