import numpy as np
import pytest

from evaluate.reading.spans import Decoded, Found, Span, average_spans


def test_a_text_that_all_like_beats_each_ones_favourite():
    first = {"q": [Span("a", 0, 1, 5.0, 0.625), Span("b", 2, 3, 4.0, 0.375)]}
    second = {"q": [Span("c", 4, 5, 3.0, 0.5), Span("b", 8, 9, 2.0, 0.5)]}
    expected = [Span("b", 8, 9, 3, 0.4375), Span("a", 0, 1, 5, 0.3125)]
    assert average_spans([first, second], 2) == {"q": expected}
    assert average_spans([first, first], 2) == average_spans([first], 2) == first


@pytest.mark.parametrize("seed", range(5))
def test_a_longer_list_changes_no_entry(seed):
    chance = np.random.RandomState(seed)
    models = [
        [Found(str(text), 0, 1, -place / 10) for place, text in enumerate(chance.permutation(60))]
        for _ in range(3)
    ]

    def averaged(n_best):
        lists = [Decoded(n_best, {"q": found}).candidates({}) for found in models]
        return average_spans(lists, n_best)["q"]

    whole = averaged(60)
    assert len({span.text for span in whole}) == 60
    assert sum(span.probability for span in whole) == pytest.approx(1)
    for n_best in (1, 5, 20, 30):
        assert averaged(n_best) == whole[:n_best]
