"""--negative_windows: which windows an epoch trains on."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from preprocess.windows.batches import BatchPlan, BatchSizes
from tests.unit.preprocess.toy import ask, store_of


def store_with(most, passages):
    """Each passage is (its words, whether the first is the answer)."""
    questions = [
        ask("b " + "a " * words, *[("b", 0)] * answered, id=str(number))
        for number, (words, answered) in enumerate(passages)
    ]
    store = store_of(*questions, unanswerable=True)
    store.negative_windows = most
    return store


@given(st.integers(0, 4), st.lists(st.tuples(st.integers(0, 60), st.booleans()), min_size=1))
def test_an_epoch_has_every_answer_and_at_most_so_many_other_windows(most, passages):
    store = store_with(most, passages)
    order = store.order(seed=1, epoch=0)
    holds = store.start_positions > 0
    assert len(set(order)) == len(order) == store.epoch_size
    assert set(order[holds[order]]) == set(np.flatnonzero(holds))
    drawn = Counter(store.example_index[order[~holds[order]]].tolist())
    there = Counter(store.example_index[~holds].tolist())
    for number, (_, answered) in enumerate(passages):
        assert drawn[number] == min(there[number], most if answered else max(most, 1))


def test_the_draw_depends_on_seed_and_epoch_alone_and_reaches_every_window():
    store, twin = (store_with(2, [(60, True), (50, False)]) for _ in range(2))
    plan = BatchPlan(store, 7, BatchSizes(5), epochs=60, max_steps=None)
    epochs = [plan.batch(index).tolist() for index in range(plan.steps)]
    assert len(epochs) == 60 and epochs[41] == twin.order(7, 41).tolist()
    assert set(epochs[41]) != set(twin.order(8, 41))
    assert {window for epoch in epochs for window in epoch} == set(range(len(store)))
