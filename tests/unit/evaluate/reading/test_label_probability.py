import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluate.reading.label_probability import label_probability
from evaluate.reading.search import Window
from evaluate.reading.spans import Reading, decode_readings
from preprocess.reading.examples import NO, YES, GoldAnswer, Question

CONTEXT = "aa bb cc dd ee ff"


def window(chance, first, stop, owned, verdicts=0):
    """Of the words from `first` to `stop`, behind two other tokens. It owns the first `owned`."""
    offsets = np.array([(3 * word, 3 * word + 2) for word in range(first, stop)])
    logits = chance.normal(0, 2, (stop - first + 3, 2))
    return Window(logits, range(2, 2 + owned), offsets, chance.normal(0, 2, verdicts))


def of(windows, *golds, context=CONTEXT, threshold=None, temperature=1.0):
    return label_probability(Question("", "?", context, golds), windows, threshold, temperature)


@settings(max_examples=15)
@given(
    st.integers(0, 999), st.none() | st.floats(-3, 3), st.floats(0.5, 4), st.sampled_from([0, 2])
)
def test_it_is_the_probability_in_a_list_of_every_answer(seed, threshold, temperature, verdicts):
    chance = np.random.RandomState(seed)
    windows = [window(chance, 0, 4, 3, verdicts), window(chance, 2, 6, 4, verdicts)]
    windows[1] = windows[1]._replace(owned=range(3, 6), offsets=windows[1].offsets[1:])
    decoded = decode_readings(
        [Reading("", CONTEXT, windows)],
        n_best=99,
        max_ans_length=99,
        unanswerable=threshold is not None,
    )
    spans = decoded.ranked("", threshold or 0.0)
    weights = np.exp([span.score / temperature for span in spans])
    for span, share in zip(spans, weights / weights.sum()):
        golds = [GoldAnswer(span.text, span.start if span.end else -1)] if span.text else []
        found = of(windows, *golds, threshold=threshold, temperature=temperature)
        assert found == pytest.approx(share)


def test_gold_answers_add_up_and_each_span_counts_once():
    one = window(np.random.RandomState(0), 0, 6, 6)
    first, second = GoldAnswer("aa", 0), GoldAnswer("cc dd")
    both = of([one], first) + of([one], second)
    assert of([one, one], first, second, first, GoldAnswer("a", 1)) == pytest.approx(both)


def test_the_text_counts_wherever_it_is_whole_tokens():
    flat = window(np.random.RandomState(0), 0, 3, 3)._replace(logits=np.zeros((6, 2)))
    assert of([flat], GoldAnswer("aa", 0), context="aa bb aa") == pytest.approx(2 / 6)
    assert of([flat], GoldAnswer("a", 0), context="ab bb ca") == pytest.approx(1 / 6)


def test_a_span_counts_for_the_answer_that_it_gives():
    flat = Window(np.zeros((5, 2)), range(1, 4), np.array([(0, 1), (1, 3), (3, 4)]))
    assert of([flat], GoldAnswer("-18", 0), context="-18,") == pytest.approx(4 / 6)


def test_what_the_model_cannot_give_gets_nothing():
    one = window(np.random.RandomState(0), 0, 6, 6)
    assert [of([one], *golds) for golds in ([], [YES], [NO], [GoldAnswer("zz")])] == [0] * 4
    empty = Window(np.zeros((3, 2)), range(2, 2), np.zeros((0, 2), int))
    assert (of([empty], context=""), of([empty], context="", threshold=0.0)) == (0, 1)
