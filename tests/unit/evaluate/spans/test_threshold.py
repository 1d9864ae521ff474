"""Spans from logits, and the threshold that is fitted for them."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluate.spans.tagging import Words
from evaluate.spans.threshold import fit_threshold
from tests.unit.preprocess.toy import ask


def words_with(logits):
    """Words of one letter, with a space between them."""
    rows = np.arange(len(logits))
    return Words(np.reshape(logits, (-1, 3)), np.column_stack([2 * rows, 2 * rows + 1]), rows)


@settings(max_examples=40)
@given(st.integers(0, 2**31), st.integers(0, 12), st.sampled_from([-1.0, 0.0, 1.5]))
def test_spans_are_seqevals_once_the_threshold_is_taken_from_o(seed, count, threshold):
    from seqeval.metrics.sequence_labeling import get_entities

    logits = np.random.RandomState(seed).randn(count, 3)
    tags = [("O", "B-x", "I-x")[n] for n in (logits - [threshold, 0, 0]).argmax(axis=1)]
    expected = [[first, last] for _, first, last in get_entities(tags)]
    assert words_with(logits).runs(threshold).tolist() == expected


def test_a_probability_is_the_least_likely_tags_whatever_the_threshold():
    words = words_with(np.log([[0.1, 0.8, 0.1], [0.3, 0.1, 0.6], [0.9, 0.09, 0.01]]))
    for threshold, expected in {0: {(0, 3): 0.6}, 3: {(0, 3): 0.6, (4, 5): 0.09}}.items():
        assert {x[:2]: round(p, 6) for x, p in words.spans(threshold).items()} == expected


def test_no_question_is_scored_at_a_threshold_that_its_own_passage_chose():
    def leads(first, second):
        return words_with([[first, 0, -9], [second, 0, -9]])

    questions = [ask("x y", ("x", 0), id="shy"), ask("z y", ("z", 0), id="sure")]
    fitted = fit_threshold(questions, [leads(2.2, 4), leads(-5, 4)])
    assert fitted == (2.5, {"shy": 0.0, "sure": 2.5})

    questions[1] = ask("X  y", ("X", 0), id="sure")  # the same passage
    fitted = fit_threshold(questions, [leads(2.2, 4), leads(-5, 4)])
    assert fitted == (2.5, {"shy": 0.0, "sure": 0.0})
