import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluate.reading.spans import CANDIDATES, decode
from mrc_base.errors import UserError
from preprocess.reading.examples import Question
from preprocess.reading.store import build_store
from preprocess.windows.shape import WindowShape

PASSAGES = st.lists(st.text("aab  É狐\u0301😀한", max_size=40), min_size=1, max_size=3)
SHAPES = st.builds(WindowShape, st.integers(12, 24), st.integers(1, 6), st.just(2))


def store_of(contexts, tokenizer, shape=None):
    questions = [Question(str(n), "q", context, None) for n, context in enumerate(contexts)]
    shape = shape or WindowShape(12, 4, 2)
    return build_store(questions, tokenizer, shape, training=False, unanswerable=False)


def filled(store, value):
    return [np.full((length, 2), value, np.float32) for length in store.lengths]


def brute_force(store, logits, index, max_ans_length):
    """The question's (text, start, end, score), best first, for every distinct text."""
    context, spans = store.examples[index].context, []
    for window in np.flatnonzero(store.example_index == index):
        for first in range(store.owned_begin[window], store.owned_end[window]):
            for last in range(first, min(first + max_ans_length, store.lengths[window] - 1)):
                (start, _), (_, end) = store.char_ranges(
                    np.array([window, window]), np.array([first, last])
                )
                total = float(logits[window][first, 0]) + float(logits[window][last, 1])
                spans.append((context[start:end], start, end, total))
    distinct = {}
    for span in sorted(spans, key=lambda span: -span[3]):
        distinct.setdefault(span[0], span)
    return list(distinct.values())


@given(PASSAGES, SHAPES, st.integers(1, 12), st.integers(1, 30), st.booleans(), st.integers(0, 99))
def test_the_list_equals_brute_force(tokenizer, contexts, shape, n_best, longest, null, seed):
    store = store_of(contexts, tokenizer, shape)
    noise = np.random.RandomState(seed)
    # Rounding to few digits makes ties, which must break the same way every time.
    logits = [noise.randn(n, 2).round(seed % 3).astype(np.float32) for n in store.lengths]
    with mock.patch("evaluate.reading.spans._WINDOWS_AT_ONCE", 1 + seed % 8):
        decoded = decode(store, logits, n_best=n_best, max_ans_length=longest, unanswerable=null)

    assert len(decoded.answers()) == len(contexts)
    assert len(decoded.no_answer_scores) == (len(contexts) if null else 0)
    for index, question in enumerate(store.examples):
        expected = brute_force(store, logits, index, longest)
        windows = np.flatnonzero(store.example_index == index)
        null_score = min(sum(logits[window][0].tolist()) for window in windows)
        if null and expected:
            assert decoded.no_answer_scores[question.id] == null_score - expected[0][3]
            assert decoded.answers(np.inf)[question.id] == expected[0][0]
        if null or not expected:
            expected = sorted([*expected, ("", 0, 0, null_score)], key=lambda span: -span[3])
        spans = decoded.nbest()[question.id]
        assert [span[:4] for span in spans] == expected[:n_best]
        assert decoded.answers()[question.id] == spans[0].text
        weights = np.exp([span[3] for span in expected])
        weights[CANDIDATES:] = 0
        assert np.allclose([span.probability for span in spans], weights[:n_best] / weights.sum())


@given(PASSAGES, st.integers(1, 4), st.integers(0, 99))
def test_at_any_threshold_the_list_begins_with_the_prediction(tokenizer, contexts, n_best, seed):
    store = store_of(contexts, tokenizer)
    noise = np.random.RandomState(seed)
    logits = [noise.randn(length, 2) for length in store.lengths]
    decoded = decode(store, logits, n_best=n_best, max_ans_length=3, unanswerable=True)
    edges = list(decoded.no_answer_scores.values())
    longer = decode(store, logits, n_best=99, max_ans_length=3, unanswerable=True)
    for threshold in [-50, 50, *edges, *np.nextafter(edges, -np.inf)]:
        nbest = decoded.nbest(threshold, temperature=2.0)
        assert {key: spans[0].text for key, spans in nbest.items()} == decoded.answers(threshold)
        for key, spans in longer.nbest(threshold, temperature=2.0).items():
            scores = np.array([span.score for span in spans])
            assert nbest[key] == spans[:n_best] and (np.diff(scores) <= 1e-6).all()
            weights = np.exp((scores - scores.max()) / 2)
            weights[CANDIDATES:] = 0
            assert np.allclose([span.probability for span in spans], weights / weights.sum())


def test_the_first_and_last_token_can_be_the_answer(tokenizer):
    store = store_of(["A b c d e f g h i j k l m n o Z"], tokenizer)
    for window, position, text in [(0, store.passage_begin[0], "A"), (-1, -2, "Z")]:
        logits = filled(store, 0)
        logits[window][position] = 1
        decoded = decode(store, logits, n_best=1, max_ans_length=5, unanswerable=False)
        assert decoded.answers() == {"0": text}


def test_a_repetitive_passage_still_fills_the_list(tokenizer):
    store = store_of(["a " * 300 + "b c"], tokenizer)
    decoded = decode(store, filled(store, 0), n_best=3, max_ans_length=1, unanswerable=False)
    assert [span.text for span in decoded.nbest()["0"]] == ["a", "b", "c"]


def test_a_passage_that_repeats_itself_is_searched_in_bounded_memory(tokenizer):
    store = store_of(["a " * 100_000], tokenizer, WindowShape(384, 128, 2))
    logits = [np.random.RandomState(0).randn(384, 2)] * len(store)
    tracemalloc.start()
    try:
        decoded = decode(store, logits, n_best=20, max_ans_length=50, unanswerable=False)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(decoded.found["0"]) == 20 and peak < 10e6


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_one_logit_that_is_not_finite_is_an_error(tokenizer, value):
    store = store_of(["a b c", "a b c"], tokenizer)
    logits = filled(store, 0)
    logits[1][-3, 1] = value
    with pytest.raises(UserError, match="question '1' hold NaN or infinity"):
        decode(store, logits, n_best=4, max_ans_length=5, unanswerable=False)


def test_spans_that_give_one_answer_are_listed_once(tokenizer):
    store = store_of(["( a ) ,"], tokenizer)
    logits = filled(store, 0)
    logits[0][store.passage_begin[0] + 1, 0] = logits[0][-2, 1] = 1
    spans = decode(store, logits, n_best=20, max_ans_length=5, unanswerable=False).nbest()["0"]
    assert spans[0][:4] == ("a", 2, 3, 2.0)
    assert [span.text for span in spans if "a" in span.text] == ["a", "( a )"]


def test_an_empty_list_cannot_be_asked_for(tokenizer):
    store = store_of(["a"], tokenizer)
    with pytest.raises(UserError, match="at least 1"):
        decode(store, filled(store, 0), n_best=0, max_ans_length=5, unanswerable=False)
