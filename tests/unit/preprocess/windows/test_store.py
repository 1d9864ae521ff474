"""The two ways to lay out a window agree with the template, written out."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from preprocess.windows.store import FIRST_TEXT_ROW, Segments, token_table
from tests.unit.preprocess.toy import tokenizer


@given(
    st.lists(st.lists(st.integers(1000, 2000), max_size=5), min_size=1, max_size=2),
    st.sampled_from([(1, 1, 0), (2, 0, 1), (1, 0, 50283)]),
)
def test_one_token_opens_a_window_and_separators_close_its_segments(texts, kind):
    gap, second_type, pad = kind
    template = tokenizer().template._replace(gap=gap, second_type=second_type, padding=pad)
    cls, sep = tokenizer().ids_of("[CLS] [SEP]")
    first = [cls, *texts[0], *[sep] * (gap if texts[1:] else 1)]
    second = [*texts[1], sep] if texts[1:] else []
    types = [0] * len(first) + [second_type] * len(second)
    parts = [np.array(text, np.int32) for text in texts]
    assert [each.tolist() for each in template.joined(parts)] == [first + second, types]

    rows = FIRST_TEXT_ROW + np.array([[0], [len(texts[0])]])[: len(texts)]
    segments = Segments(template, list(rows), [np.array([len(text)]) for text in texts])
    table = token_table(np.concatenate(parts), template)
    at = np.array([0]), np.arange(len(first + second) + 2)
    assert table[segments.rows_at(*at)].tolist() == [*first, *second, pad, pad]
    assert segments.segment_ids(*at).tolist() == [*types, 0, 0]
