import numpy as np
import pytest
import torch

from egopose import JOINT_NAMES
from egopose.bodies.skeleton import BODY_JOINTS, other_side
from egopose.datasets.augmentation import Augmentation, move
from egopose.datasets.sample import Batch, BodyLabels, Sample
from egopose.geometry.camera import PinholeCamera

CAMERA = PinholeCamera.create((20, 20), (20, 20), (9.5, 9.5))
IMAGE = np.zeros((20, 20, 3), np.uint8)
COLUMNS = np.tile(np.arange(20, dtype=np.uint8), (20, 1))


def mirrored(**labels):
    batch = Batch.collate([Sample(IMAGE, CAMERA, **labels)])
    return move(batch, *map(torch.tensor, ([True], [0.0], [1.0], [[0.0, 0.0]]))).map(lambda values: values[0])


def test_a_mirror_gives_each_joint_the_name_of_its_other_side():
    wearer, other = (np.random.default_rng(0).random((count, 3), np.float32) for count in (15, 22))
    found = mirrored(joints=wearer, body=BodyLabels(other))
    for names, before, after in ((JOINT_NAMES, wearer, found.joints), (BODY_JOINTS, other, found.body.joints)):
        np.testing.assert_allclose(after, before[[names.index(other_side(name)) for name in names]] * (-1, 1, 1))


def test_a_mirror_flips_every_map_and_swaps_only_the_classes_with_sides():
    found = mirrored(mask=COLUMNS, depth_with_body=np.float32(COLUMNS), scene_depth=np.float32(COLUMNS))
    assert found.mask[0].flip(0).tolist() == [*range(14), 15, 14, 17, 16, 19, 18]
    assert found.depth_with_body[0].flip(0).tolist() == found.scene_depth[0].flip(0).tolist() == list(range(20))


def test_half_the_samples_are_mirrored_and_turns_go_either_way_in_degrees():
    batch = Batch.collate([Sample(IMAGE, CAMERA, floor=np.float32([1, 0, 0]))] * 200)
    x, y, _ = Augmentation(rotation=30)(batch, 0, 0).floor.T
    angles = (y / x).atan().rad2deg()
    assert 80 < (x < 0).sum() < 120
    assert [angles.min().item(), angles.max().item()] == pytest.approx([-30, 30], abs=1.5)
