"""Lists of answers that do not overlap."""

from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluate.reading.spans import average_spans, decode
from preprocess.windows.shape import WindowShape
from tests.unit.evaluate.reading.test_spans import SHAPES, filled, store_of


def greedy(ranked, count):
    kept, taken = [], set()
    for span in ranked:
        if taken.isdisjoint(range(span.start, span.end)):
            kept.append(span)
            taken.update(range(span.start, span.end))
    return kept[:count]


@settings(max_examples=30)
@given(st.integers(1, 25), SHAPES, st.integers(1, 8), st.booleans(), st.integers(0, 99))
def test_the_list_is_chosen_greedily_from_all_spans(tokenizer, words, shape, count, null, seed):
    # Ideographs are a token each, and differ, so that no two spans have the same text.
    store = store_of(["".join(chr(0x4E00 + n) for n in range(2 * words))], tokenizer, shape)
    noise = np.random.RandomState(seed)
    logits = [3 * noise.randn(length, 2).astype(np.float32) for length in store.lengths]
    given = {"max_ans_length": 6, "unanswerable": null}
    with mock.patch("evaluate.reading.spans.CANDIDATES", 3):  # so that the search must go further
        every = decode(store, logits, n_best=10_000, **given).nbest()["0"]
        apart = decode(store, logits, n_best=count, overlap=False, **given).nbest()["0"]
    assert apart == greedy(every, count)


def test_an_ensembles_answers_do_not_overlap_those_of_another_model(tokenizer):
    store, models = store_of(["a b c d e"], tokenizer, WindowShape(12, 4, 2)), []
    for first, last, score in [(3, 4, 9), (4, 5, 8)]:  # the passage begins at position 3
        [logits] = filled(store, 0)
        logits[first, 0] = logits[last, 1] = score
        found = decode(
            store, [logits], n_best=3, max_ans_length=2, unanswerable=False, overlap=False
        )
        models.append(found.candidates({}))
    assert [x.text for x in average_spans(models, 2)["0"]] == ["a b", "b c"]
    best, second = average_spans(models, 2, overlap=False)["0"]
    assert best.text == "a b" and second.start > best.end
