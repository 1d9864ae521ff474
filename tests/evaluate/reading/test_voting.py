from evaluate.reading.spans import Span
from evaluate.reading.voting import vote


def test_a_text_that_all_like_beats_each_ones_favourite():
    first = {"q": [Span("a", 0, 1, 5.0, 0.625), Span("b", 2, 3, 4.0, 0.375)]}
    second = {"q": [Span("c", 4, 5, 3.0, 0.5), Span("b", 8, 9, 2.0, 0.5)]}
    assert vote([first, second]) == {"q": [Span("b", 8, 9, 3, 0.4375), Span("a", 0, 1, 5, 0.3125)]}
    assert vote([first, first]) == vote([first]) == first
