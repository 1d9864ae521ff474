"""The two ways to lay out a window agree with the template, written out."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from preprocess.windows.template import FIRST_TEXT_ROW, Segments, joined, token_table
from tests.preprocess.toy import tokenizer


@given(st.lists(st.lists(st.integers(1000, 2000), max_size=5), min_size=1, max_size=2))
def test_cls_opens_a_window_and_sep_closes_each_segment(texts):
    cls, sep = tokenizer().ids_of("[CLS] [SEP]")
    first = [cls, *texts[0], sep]
    second = [*texts[1], sep] if texts[1:] else []
    parts = [np.array(text, np.int32) for text in texts]
    assert joined(parts, tokenizer()).tolist() == first + second

    rows = FIRST_TEXT_ROW + np.array([[0], [len(texts[0])]])[: len(texts)]
    segments = Segments(list(rows), [np.array([len(text)]) for text in texts])
    table = token_table(np.concatenate(parts), tokenizer())
    at = np.array([0]), np.arange(len(first + second) + 2)
    assert table[segments.rows_at(*at)].tolist() == [*first, *second, 0, 0]
    assert segments.in_second(*at).tolist() == [0] * len(first) + [1] * len(second) + [0, 0]
