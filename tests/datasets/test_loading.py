import json
import pickle
import shutil
import threading
from collections import Counter
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose import EgoposeError
from egopose.datasets.augmentation import Augmentation, move
from egopose.datasets.cache import FrameCache, TrainingSize
from egopose.datasets.mixture import Mixture
from egopose.datasets.pool import Pool
from egopose.datasets.reader import FrameRef, Reader
from egopose.datasets.registry import open_dataset
from egopose.datasets.sample import UNLABELLED, Batch, Sample
from egopose.datasets.warping import warp_with_opencv, warp_with_torch
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.skeleton import MIRRORED
from egopose.io.images import write_image
from egopose.io.records import Record
from egopose.models.framing import Framing
from egopose.synthesis.egobody import synthesize_egobody
from egopose.synthesis.generator import _render_sequence, synthesize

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
    changes = [mirror, False], [angle, 0.0], [zoom, 1.0], [[shift, -shift], [0.0, 0.0]]
    batch = Batch.collate([sample, sample])
    both = move(batch, *map(torch.tensor, changes))
    moved = both.map(lambda values: values[0])
    wrist = moved.joints[MIRRORED[3] if mirror else 3]
    pixel = moved.camera.project(wrist).numpy()
    for values, scale in ((moved.image[..., 0] > 7, 1), (moved.mask == 14 + mirror, 1), (moved.scene_depth > 0, 2)):
        centre = np.argwhere(values.numpy()).mean(0)[::-1]
        assert (centre + 0.5) * scale - 0.5 == pytest.approx(pixel, abs=1.2 * scale)
    np.testing.assert_allclose(moved.floor, wrist, atol=1e-6)
    assert all(torch.equal(new[1], old[1]) for new, old in zip(both.tensors(), batch.tensors(), strict=True))


@given(st.floats(-3, 3), st.floats(0.7, 1.4), st.floats(-0.3, 0.3), st.booleans())
def test_both_ways_of_warping_agree(angle, zoom, shift, smooth):
    rows, columns = torch.meshgrid(torch.arange(40), torch.arange(60), indexing="ij")
    maps = torch.stack([3 * rows, 4 * columns, rows + columns], -1).byte()[None]
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    matrices = torch.tensor([[[cos, -sin, shift + 1e-3], [sin, cos, 1e-3], [0, 0, 1]]])
    ours, theirs = (way(maps, matrices, smooth).float() for way in (warp_with_torch, warp_with_opencv))
    assert (ours - theirs).abs().mean() < 0.2


def noise_batch(count):
    image = np.random.default_rng(0).integers(40, 200, (256, 320, 3), np.uint8)
    return Batch.collate([Sample(image, CAMERA, mask=np.ones((256, 320), np.uint8))] * count)


def test_a_samples_augmentation_depends_on_its_number_and_not_on_its_batch():
    augment = Augmentation(rotation=30, zoom=(0.7, 1), colour=0.3)
    whole, end = augment(noise_batch(6), 5, 10), augment(noise_batch(2), 5, 14)
    assert torch.equal(whole.image[4:], end.image) and not torch.equal(whole.image[2:4], end.image)
    assert whole.mask.unique().tolist() == [1, UNLABELLED] and whole.joints.isnan().all()


@pytest.mark.parametrize("change", ["texture", "hue", "patches", "detail"])
def test_a_change_of_look_takes_its_share_of_images_and_no_label(change):
    batch = noise_batch(40)
    changed = Augmentation(mirror=False, **{change: 0.5})(batch, 0, 0)
    assert 12 < (changed.image != batch.image).flatten(1).any(1).sum() < 28
    assert torch.equal(changed.mask, batch.mask)


def test_hues_turn_about_grey_and_patches_are_small():
    batch = noise_batch(8)
    turned, patched = (Augmentation(mirror=False, **{change: 1})(batch, 0, 0).image for change in ("hue", "patches"))
    assert (turned.float().mean(-1) - batch.image.float().mean(-1)).abs().mean() < 0.5
    assert 0.005 < (patched != batch.image).any(-1).float().mean() < 0.04


def test_a_pool_without_a_rate_of_reuse_never_waits():
    released = threading.Event()

    def load(first):
        for number in count(first):
            assert number == first or released.wait(60)
            yield Batch.collate([Sample(np.zeros((2, 2, 3)), CAMERA, body_height=number)] * 2)

    pool = Pool(frames=8, reuse=None)
    heights = (batch.body_height.max() for batch in pool.batches(load, 2, 0, (0, 0)))
    assert max(islice(heights, 50)) == 0
    released.set()
    assert any(height > 10 for height in islice(heights, 100_000))
    assert next(pool.batches(load, 2, 30, (0, 0))).body_height.min() > 30


def test_a_pool_reuses_the_latest_frames_and_resumes():
    def load(first):
        for start in count(4 * first, 4):
            # From the eighth on, frames bring a label that the first ones lack.
            depths = [np.full((2, 2), n, np.float32) if n >= 8 else None for n in range(start, start + 4)]
            frames = enumerate(depths, start)
            yield Batch.collate([Sample(np.zeros((2, 2, 3)), CAMERA, scene_depth=d, body_height=n) for n, d in frames])

    def drawn(first, last):
        batches = list(islice(Pool(frames=32, reuse=5).batches(load, 4, first, (0, 0)), last - first))
        assert all(torch.equal(b.scene_depth[:, -1, -1], b.body_height * (b.body_height >= 8)) for b in batches)
        return [batch.body_height.tolist() for batch in batches]

    unbroken = drawn(0, 300)
    assert drawn(7, 30) == unbroken[7:30] and drawn(280, 300) == unbroken[280:]
    assert np.max(unbroken) in range(230, 240) and np.min(unbroken[-1]) >= 240 - 32


@pytest.mark.parametrize(("name", "same", "other"), [("frames", 48, 96), ("camera", "sceneego", "egogta")])
def test_options_must_agree_with_a_set_whose_motions_are_not_given(synthetic, tmp_path, name, same, other):
    manifest = json.loads((synthetic / "dataset.json").read_text()) | {"motions": {"walk.bvh": "0 train"}}
    (tmp_path / "dataset.json").write_text(json.dumps(manifest))
    open_dataset("synthetic", tmp_path, {"render": True, name: same})
    with pytest.raises(EgoposeError, match=f"other {name}"):
        open_dataset("synthetic", tmp_path, {"render": True, name: other})


def test_endless_frames_are_the_sequences_after_all_that_are_held_out(synthetic, tmp_path):
    reader = open_dataset("synthetic", synthetic, {"endless": True})
    size = TrainingSize(Framing("lens", reader.camera), (64, 64), (32, 32))
    frames, length = reader.endless_frames(size), reader.manifest.sequence_frames
    _, folder = _render_sequence(tmp_path, reader.manifest.model_copy(update={"frames": 10**6}), frames.sources, 2001)
    stored = size.apply(reader.load(list(reader._frames_in(folder, Counter()))[1]))
    for ours, theirs in zip(*(Batch.collate([s]).tensors() for s in (frames[length + 1], stored)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


@given(st.lists(st.tuples(st.integers(1, 500), st.integers(1, 5)), min_size=1, max_size=3))
def test_a_mixture_keeps_its_ratio_and_shows_every_frame(sources):
    sizes, shares = zip(*sources, strict=True)
    mixture = Mixture([range(size) for size in sizes], shares, seed=0)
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


def test_the_cache_tells_cameras_and_options_apart(synthetic, tmp_path):
    class Scaled(Record):
        scale: float = 1.0

    class Plugged(Reader):
        options_type, list_frames = Scaled, None

        def open(self):
            self.camera = CAMERA

    one, two = (FrameCache(tmp_path, Plugged("mine", synthetic, {"scale": scale})) for scale in (1, 2))
    assert one.decoding_settings() != two.decoding_settings()
    frame = FrameRef("a", 0, next(synthetic.glob("val/*/image/*")))
    frames = [replace(frame, camera=camera) for camera in (CAMERA, CAMERA.zoomed(1.1, (0, 0)))]
    assert len(set(one.content_digests(frames))) == 2


def test_workers_get_no_tensor_for_each_frame(tmp_path):
    """Each would take an open file, and a worker can be handed only about 250."""
    synthesize(tmp_path / "set", 6, sequence_frames=1, height=32, vary_lens=True)
    synthesize_egobody(tmp_path / "people", workers=1, frames=5, height=90)
    size = TrainingSize(Framing("lens", CAMERA), (32, 32), (16, 16))
    lenses, people = (
        open_dataset("synthetic", tmp_path / "set", {"endless": True}),
        open_dataset("egobody", tmp_path / "people"),
    )
    for reader in (lenses, people):
        cached = FrameCache(tmp_path, reader).fill(reader.index("train"), size)
        assert b"torch" not in (sent := pickle.dumps(cached))
        assert np.array_equal(pickle.loads(sent)[1].image, cached[1].image)
    assert not pickle.loads(pickle.dumps(lenses.endless_frames(size))).index.frames


def test_cached_depth_is_exact_to_half_precision(synthetic, tmp_path):
    reader = open_dataset("synthetic", synthetic)
    size, index = TrainingSize(Framing("lens", reader.camera), (32, 32), (24, 16)), reader.index("val")
    cached, fresh = FrameCache(tmp_path, reader).fill(index, size)[0], size.apply(reader.load(index.frames[0]))
    for name in ("depth_with_body", "scene_depth"):
        np.testing.assert_array_equal(getattr(cached, name), getattr(fresh, name).astype(np.float16))
