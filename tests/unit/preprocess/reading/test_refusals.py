"""A file that cannot be read right is refused by name, record and cause."""

import gzip
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_base.errors import UserError
from preprocess.files import limits
from tests.unit.preprocess.reading.test_files import LAYOUTS, read


def refusal(folder, content, encoding=None):
    with pytest.raises(UserError) as caught:
        read(folder, content, encoding)
    assert str(caught.value).startswith(str(folder / "data.bin"))
    return str(caught.value)


def row(**fields):
    return json.dumps({"id": "x", "context": "c", "question": "q", **fields}) + "\n"


def nested(paragraph):
    return json.dumps({"data": [{"paragraphs": [paragraph]}]})


FAULTS = [
    ("", "the file is empty"),
    ("\ufeff \r\n", "the file is empty"),
    ('{"data": []}', "holds no questions"),
    ("context,question\n", "holds no questions"),
    (LAYOUTS["squad"][:-60], 'after id "c": the JSON is cut short'),
    (row() + row()[:-8], 'line 2, column 29, after id "x": the JSON is cut short'),
    ('[\n{"context": "c",}\n]', "line 2, column"),
    ('{"context": "c", "context": "d"}', "line 1: an object has the key 'context' twice"),
    ("[1, 2]", "[0]: the record must be an object, not 1"),
    ('{"data": {}}', "'data' must be a list"),
    ('{"version": 1}', "has no 'data'"),
    ('{"data": [{"title": "t"}]}', "data[0]: has no 'paragraphs'"),
    (nested({"context": "c"}), "data[0].paragraphs[0]: has no 'qas'"),
    (nested({"qas": []}), "data[0].paragraphs[0]: has no 'context'"),
    (nested({"context": "c", "qas": [{"id": 4}]}), "qas[0] (id 4): has no 'question'"),
    (row() + row(context=1.5), "line 2 (id 'x'): 'context' must be text, not 1.5"),
    (row(question=None), "'question' must be text, not null"),
    (row(id=[1]), "'id' must be text or a number"),
    (row(answer=True), "'answer' must be text or a number"),
    (row(answers=[{"answer_start": 0}]), "an answer has no 'text'"),
    (row(answers={"text": ["a", "b"], "answer_start": [0]}), "2 answer texts but 1"),
    (row(answer="c", answer_start="1,000"), "must be a whole number"),
    (row(answers="{'text': ['c'"), "valid JSON or Python"),
    (row(is_impossible="perhaps"), "must be true or false"),
    (row(detected_answers=[{"char_spans": [[1]]}]), "must be [first, last]"),
    ("just some prose\n", "line 1: 'just some prose\\n' opens neither JSON"),
    ("Title\nid,question\n1,q\n", "line 2: the header has no 'context'"),
    ("context,question,Question\nc,q,r\n", "two columns are named"),
    ("context,question,text\nc,q,t\n,q,t\n", "line 3: has no 'context'"),
    ("context,question\na, b,q\n", "line 2: has 3 cells, and the header 2"),
    ('context,question\nc,q\n"open,q\nc,q\n', "line 3: the row cannot be read"),
    ('context\tquestion\n"open\nmore', "line 2: the row cannot be read"),
    (LAYOUTS["lines"].encode("gb18030"), "line 3: not valid utf-8"),
    (LAYOUTS["lines"].encode("big5"), "--encoding big5"),
    ('{"context": "長'.encode()[:-1], "line 1: the file is cut short"),
    (gzip.compress(row().encode())[:-9], "gzip data is cut short"),
    (b"PK\x03\x04", "save the sheet as CSV"),
    (b"PAR1 and no more", "Parquet data is cut short"),
]


@pytest.mark.parametrize(("content", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_faults_are_named(tmp_path, content, cause):
    assert cause in refusal(tmp_path, content)


def test_parquet_without_pyarrow(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert 'pip install ".[parquet]"' in refusal(tmp_path, b"PAR1")


def test_passage_limit(tmp_path):
    passage = "x" * limits.MAX_PASSAGE_CHARACTERS
    assert read(tmp_path, row(context=passage))[0][2] == passage
    assert "the limit is 5,000,000" in refusal(tmp_path, row(context=passage + "x"))


def test_nesting_limit(tmp_path):
    def of_depth(depth):
        return row(extra="HERE").replace('"HERE"', "[" * (depth - 1) + "]" * (depth - 1))

    assert len(read(tmp_path, of_depth(limits.MAX_NESTING))) == 1
    for depth in (limits.MAX_NESTING + 1, 100_000):
        assert "the limit of 64 levels" in refusal(tmp_path, of_depth(depth))


@settings(max_examples=150)
@given(
    st.sampled_from(sorted(LAYOUTS)), st.integers(0, 600), st.integers(0, 40), st.binary(max_size=3)
)
def test_damage_gives_questions_or_a_refusal(tmp_path, layout, at, removed, added):
    whole = LAYOUTS[layout].encode("utf-8")
    try:
        assert read(tmp_path, whole[:at] + added + whole[at + removed :])
    except UserError as error:
        assert "data.bin" in str(error)
