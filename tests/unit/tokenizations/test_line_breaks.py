from functools import lru_cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.tokenizations.published import ALBERT, BERT, ROBERTA, ours
from tokenizations.tokenizer import Tokenizer
from tokenizations.tokens import on_one_line


@lru_cache(maxsize=None)
def joining(model):
    return Tokenizer(ours(model).files, join_lines=True)


@pytest.mark.parametrize("model", [ROBERTA, ALBERT])
@settings(max_examples=60)
@given(st.lists(st.text("ab.鬱😀  \n\r\t\xa0", max_size=12), min_size=1, max_size=3))
def test_line_breaks_change_no_token_and_ranges_stay_in_the_users_text(model, texts):
    plain = list(map(on_one_line, texts))
    found, expected = joining(model).encode(texts), ours(model).encode(plain)
    assert found.ids.tolist() == expected.ids.tolist()
    for text, read, first, stop in zip(texts, plain, found.bounds, found.bounds[1:]):
        ranges = found.ranges[first:stop]
        assert joining(model).ids_of(text) == found.ids[first:stop].tolist()
        assert [text[a:b] for a, b in ranges] == [read[a:b] for a, b in expected.ranges[first:stop]]
        assert (np.diff(ranges, axis=0) >= 0).all() and (ranges <= len(text)).all()


def test_only_features_that_may_change_are_built_again():
    assert joining(ROBERTA).fingerprint != ours(ROBERTA).fingerprint
    assert joining(ROBERTA).identity == ours(ROBERTA).identity  # which names a run
    assert joining(BERT).fingerprint == ours(BERT).fingerprint


def test_a_line_break_and_its_indent_become_one_space():
    assert on_one_line("\n  by \r\n\r\n  Orla\tVenn,  in\n") == "by Orla Venn,  in"
