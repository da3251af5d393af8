from itertools import count

import numpy as np

from egopose.datasets.mixture import Mixture
from egopose.datasets.pool import Pool
from egopose.datasets.sample import Batch, Sample
from tests.geometry.test_volumes import CAMERA


def test_each_epoch_and_each_seed_has_its_own_order():
    mixtures = (Mixture([range(20)], [1], seed) for seed in (0, 1))
    orders = {tuple(mixture[start + n] for n in range(20)) for mixture in mixtures for start in (0, 20)}
    assert len(orders) == 4


def test_sources_take_turns_and_an_endless_one_repeats_nothing():
    mixture = Mixture([count(), count()], [4, 2], seed=0)
    sources, places = np.array([mixture.locate(draw) for draw in range(12)]).T
    assert sources.tolist() == [0, 1, 0] * 4 and places[sources == 0].tolist() == list(range(8))


def test_a_pool_draws_all_its_frames_in_an_order_of_its_seed():
    def load(first):
        return (Batch.collate([Sample(np.zeros((2, 2, 3)), CAMERA, body_height=n) for n in range(4)]) for _ in count())

    def drawn(seed):
        batches = Pool(frames=4, reuse=100).batches(load, 4, 0, seed)
        return tuple(height for _ in range(10) for height in next(batches).body_height.tolist())

    orders = {drawn(seed) for seed in ((0, 0), (0, 1), (1, 0))}
    assert len(orders) == 3 and all(set(order) == {0, 1, 2, 3} for order in orders)
