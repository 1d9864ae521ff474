"""What a pipeline cannot read is refused, and never taken for no input."""

import pytest

from mrc.inference.pipeline_inputs import is_row, question_rows, request_in, rows_of, texts_in
from mrc_base.errors import UserError


def test_a_dict_in_place_of_a_text_is_not_an_empty_table():
    [row] = question_rows([{"question": {0: "Who?"}, "context": {0: "Ada"}}], {})
    with pytest.raises(UserError, match="the question must be a string"):
        request_in(row)
    assert is_row({"text": {0: "Ada"}}, "text")
    with pytest.raises(UserError, match="the text must be a string"):
        texts_in({"text": {0: "Ada"}})


def test_a_dict_beside_the_columns_goes_into_every_row():
    rows = rows_of({"text": ["a", "b"], "about": {"page": 1}})
    assert list(map(texts_in, rows)) == [("a",), ("b",)]


def test_a_table_of_columns_is_refused_with_the_way_that_works():
    table = pytest.importorskip("pyarrow").table({"text": ["a", "b"]})
    with pytest.raises(UserError, match=r"this Table's to_pandas\(\)"):
        rows_of(table)
