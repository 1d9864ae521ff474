import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preprocess.windows.batches import (
    BatchPlan,
    BatchSizes,
    FewShapes,
    even_micro_batch,
    filled,
    micro_batches,
    padded_lengths,
    prediction_batches,
    rows_to_compute,
)
from preprocess.windows.features import Features, at_most

window_lengths = st.lists(st.integers(4, 512), min_size=1, max_size=70).map(np.array)
small = st.integers(1, 12)


class Windows(Features):
    batch = None

    def __init__(self, count):
        self.lengths = np.ones(count, int)


class Measured(Windows):
    def __init__(self, lengths):
        self.lengths = lengths


@given(st.integers(1, 40), st.integers(1, 40))
def test_a_limit_takes_distinct_examples_from_all_over(limit, count):
    taken = at_most(limit, range(count))
    assert len(set(taken)) == len(taken) == min(limit, count)
    assert np.diff([*taken, count]).max() <= math.ceil(count / limit)


@given(st.integers(1, 60), st.integers(0, 2**32 - 1), small, st.none() | small)
def test_each_epoch_holds_each_window_once(windows, seed, size, first):
    plan = BatchPlan(
        Windows(windows), seed, BatchSizes(size, first and min(first, size), 0.5), 2, None
    )
    batches = [plan.batch(index) for index in range(plan.steps)]
    for epoch in np.concatenate(batches).reshape(2, windows):
        assert sorted(epoch) == list(range(windows))
    assert all(0 < len(batch) <= size for batch in batches)


@given(st.integers(1, 60), small, st.permutations(range(20)))
def test_a_batch_depends_on_seed_and_step_alone(windows, size, order):
    in_order, jumping = (
        BatchPlan(Windows(windows), 3, BatchSizes(size, 1, 0.5), 2, 20) for _ in range(2)
    )
    expected = [in_order.batch(index).tolist() for index in range(20)]
    assert [jumping.batch(index).tolist() for index in order] == [expected[i] for i in order]


def test_seeds_and_epochs_shuffle_differently():
    plans = [BatchPlan(Windows(50), seed, BatchSizes(50), 2, None) for seed in (1, 2)]
    assert len({tuple(plan.batch(index)) for plan in plans for index in (0, 1)}) == 4


@given(window_lengths, small, st.booleans())
def test_micro_batches_cut_the_batch_within_the_memory_asked_for(lengths, size, compiled):
    batch = np.arange(len(lengths))
    shapes = FewShapes(Measured(lengths), 512, len(batch), size, 1)
    cut = shapes.cut(batch)[0] if compiled else micro_batches(batch, lengths, size)
    assert sorted(np.concatenate(cut)) == list(range(len(lengths)))
    assert len(cut) <= math.ceil(len(lengths) / size)
    assert all(0 < len(run) * lengths[run].max() ** 2 <= size * lengths.max() ** 2 for run in cut)


@given(window_lengths, small)
def test_prediction_batches_hold_each_window_once(lengths, size):
    batches = prediction_batches(lengths, size)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(len(run) * lengths[run].max() <= size * lengths.max() for run in batches)


@given(window_lengths, st.booleans())
def test_every_real_token_is_computed_once_in_multiples_of_eight(lengths, few_shapes):
    mask = np.arange(padded_lengths(lengths, 512, few_shapes).max()) < lengths[:, None]
    rows = rows_to_compute(mask, mask.size if few_shapes else None)
    assert mask.ravel()[rows].sum() == lengths.sum() and len(set(rows)) == len(rows)
    assert mask.shape[1] % 8 == len(rows) % 8 == 0
    assert few_shapes or len(rows) < lengths.sum() + 8


@given(window_lengths, small, st.integers(1, 5))
def test_compiled_micro_batches_fit_their_shape_and_fall_evenly_on_ranks(lengths, most, ranks):
    batch = np.arange(len(lengths))
    size = even_micro_batch(len(batch), most, ranks)
    parts, shape = FewShapes(Measured(lengths), 512, len(batch), size, ranks).cut(batch)
    assert sorted(np.concatenate(parts)) == list(batch)
    assert len(parts) % ranks == 0 or len(parts) == len(batch)
    assert shape.windows == size <= most and shape.tokens <= size * shape.length
    for part in parts:
        own = lengths[filled(part, size)]
        assert len(own) == size and own.max() <= shape.length and own.sum() <= shape.tokens


@pytest.mark.parametrize("limit", [20, 100, 384, 512])
def test_xla_sees_few_shapes_in_training_and_evaluation_together(limit):
    lengths = np.random.RandomState(0).randint(3, limit + 1, 1003)
    plan = BatchPlan(Windows(len(lengths)), 1, BatchSizes(32, 5, 0.5), 1, None)
    few = FewShapes(Measured(lengths), limit, 32, 8, 1)
    shapes = {few.cut(plan.batch(index))[1] for index in range(plan.steps)}
    for run in prediction_batches(lengths, 8, few_shapes=True):
        own = lengths[filled(run, 8)]
        mask = np.arange(padded_lengths(own, limit, True).max()) < own[:, None]
        assert mask.sum() == own.sum()
        shapes.add((*mask.shape, mask.size))
    assert len(shapes) <= 8
