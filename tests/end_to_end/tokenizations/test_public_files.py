"""Ids and offsets on the public files are those of transformers, for each kind of tokenizer."""

import unicodedata
from functools import lru_cache

import pytest

from preprocess.layouts import read_questions
from preprocess.windows.features import at_most
from tests.unit.tokenizations.published import (
    ALBERT,
    BERT,
    MODERNBERT,
    ROBERTA,
    XLM_R,
    ours,
    theirs,
)

FILES = [
    "cmrc2018/cmrc2018_dev.json",
    "drcd/dev_part.json",
    "squad1/dev-v1.1.json",
    "jsquad/valid-v1.3.json",
]


@lru_cache(maxsize=None)
def texts_in(path):
    questions = read_questions([path])
    return list(dict.fromkeys(text for each in questions for text in (each.context, each.text)))


def differs_as_documented(text, own, other):
    """We leave out white space at a token's edges, and take in the accents that were stripped."""
    (start, end), piece = own, text[slice(*other)]
    if not piece.strip():
        return start == end == other[1]
    their_start = other[1] - len(piece.lstrip())
    their_end = other[0] + len(piece.rstrip())
    only_marks = all(unicodedata.category(each)[0] == "M" for each in text[their_end:end])
    return start == their_start and end >= their_end and only_marks


every_file = pytest.mark.parametrize("file", FILES)
every_model = pytest.mark.parametrize("model", [BERT, ROBERTA, MODERNBERT, ALBERT, XLM_R])


@every_file
@every_model
def test_ids_and_offsets(public_data, model, file):
    assert_same_ids_and_offsets(public_data, model, file, limit=150)


def assert_same_ids_and_offsets(public_data, model, file, limit):
    texts = at_most(limit, texts_in(public_data / file))
    ids, ranges, bounds = ours(model).encode(texts)
    expected = theirs(model)(texts, add_special_tokens=False, return_offsets_mapping=True)
    for row, (text, top, bottom) in enumerate(zip(texts, bounds, bounds[1:])):
        assert ids[top:bottom].tolist() == expected["input_ids"][row], text
        for own, other in zip(ranges[top:bottom].tolist(), expected["offset_mapping"][row]):
            assert tuple(own) == other or differs_as_documented(text, own, other), (text, own)
