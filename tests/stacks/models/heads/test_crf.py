"""The CRF against an enumeration of every path."""

from itertools import product

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from models.heads import crf

TAGS = 3


@pytest.fixture(scope="module")
def run():
    with tf.Graph().as_default(), tf.Session() as session:
        logits = tf.placeholder(tf.float32, [None, None, TAGS])
        tags, mask = (tf.placeholder(dtype, [None, None]) for dtype in (tf.int32, tf.bool))
        transitions = tf.placeholder(tf.float32, [TAGS + 1, TAGS + 1])
        likelihood = crf.log_likelihood(logits, tags, mask, transitions)
        gradients = map(tf.convert_to_tensor, tf.gradients(likelihood, [logits, transitions]))
        fetches = [likelihood, crf.viterbi_scores(logits, mask, transitions), *gradients]
        yield session.make_callable(fetches, [logits, tags, mask, transitions])


@st.composite
def batches(draw):
    shape = (draw(st.integers(1, 3)), draw(st.integers(1, 5)))
    numbers = {"elements": st.floats(-12, 12, width=32), "fill": st.nothing()}
    return (
        draw(arrays(np.float32, (*shape, TAGS), **numbers)),
        draw(arrays(np.int32, shape, elements=st.integers(0, TAGS - 1), fill=st.nothing())),
        draw(arrays(bool, shape, fill=st.nothing())),
        draw(arrays(np.float32, (TAGS + 1, TAGS + 1), **numbers)),
    )


def moves_of(path):
    return zip((TAGS, *path), (*path, TAGS))


def every_path(logits, transitions):
    return {
        path: sum(float(logits[at, tag]) for at, tag in enumerate(path))
        + sum(float(transitions[move]) for move in moves_of(path))
        for path in product(range(TAGS), repeat=len(logits))
    }


@settings(max_examples=40)
@given(batches())
def test_the_likelihood_and_its_gradients_equal_enumeration(run, batch):
    logits, tags, mask, transitions = batch
    likelihoods, _, *gradients = run(logits, np.where(mask, tags, -100), mask, transitions)
    by_logit, by_move = np.zeros(logits.shape), np.zeros(transitions.shape)
    for row, kept in enumerate(mask):
        scores, gold = every_path(logits[row][kept], transitions), tuple(tags[row][kept])
        total = np.logaddexp.reduce(list(scores.values()))
        assert likelihoods[row] == pytest.approx(scores[gold] - total, abs=1e-4)
        for path, score in scores.items():
            weight = (path == gold) - np.exp(score - total)
            by_logit[row, np.flatnonzero(kept), list(path)] += weight
            for move in moves_of(path):
                by_move[move] += weight
    np.testing.assert_allclose(gradients[0], by_logit, atol=1e-4)
    np.testing.assert_allclose(gradients[1], by_move, atol=1e-4)


@settings(max_examples=40)
@given(batches())
def test_viterbi_equals_enumeration(run, batch):
    logits, _, mask, transitions = batch
    for row, (found, kept) in enumerate(zip(run(*batch)[1], mask)):
        scores = every_path(logits[row][kept], transitions)
        ranked = sorted(scores, key=scores.get, reverse=True)
        for at, tag in product(range(kept.sum()), range(TAGS)):
            through = next(scores[path] for path in ranked if path[at] == tag)
            assert found[kept][at, tag] == pytest.approx(through - scores[ranked[0]], abs=1e-4)
        if kept.any() and scores[ranked[0]] - scores[ranked[1]] > 1e-3:
            assert tuple(found[kept].argmax(axis=1)) == ranked[0]
        assert not found[~kept].any()
