"""Columns under the user's own names, and cells that a sheet had merged."""

import pytest

from mrc_base.errors import UserError
from preprocess.reading.fields import named_columns
from preprocess.reading.files import read_questions
from tests.unit.preprocess.samples import FAULTS, lines, saved, table, warnings_in

EXPECTED = ("How?", "It is smoky.", (("smoky", None),))
OWN = {"Review": "It is smoky.", "asked": "How?", "human answer": "smoky"}
USUAL = {"context": "It is smoky.", "question": "How?", "answer": "smoky"}


def read(folder, content, texts=("review", "asked"), label="human_answer", **options):
    columns = named_columns(texts, label)
    [question] = read_questions([saved(folder, content)], columns=columns, **options)
    return question[1:4]


@pytest.mark.parametrize("texts", [["review"], ["review", "question"], ["question", "review"]])
def test_the_flags_name_the_columns(tmp_path, caplog, texts):
    found = read(tmp_path, FAULTS / "own_column_names.csv", texts)
    assert found == (
        "How is the tea?",
        "The tea is smoky and strong.",
        (("smoky and strong", None),),
    )
    assert not warnings_in(caplog)


@pytest.mark.parametrize("write", [lines, table])
def test_named_columns_go_before_the_usual_ones(tmp_path, caplog, write):
    assert read(tmp_path, write({**dict.fromkeys(USUAL, "other"), **OWN})) == EXPECTED
    assert read(tmp_path, write(OWN), needs_passages=False) == EXPECTED
    assert not warnings_in(caplog)


def test_a_question_may_be_under_text(tmp_path):
    content = table({"context": "It is smoky.", "text": "How?", "answer": "smoky"})
    assert read(tmp_path, content, ["context", "text"], None) == EXPECTED


@pytest.mark.parametrize("write", [lines, table])
def test_a_file_with_the_usual_names_is_still_read(tmp_path, caplog, write):
    assert read(tmp_path, write(USUAL)) == EXPECTED
    assert "no 'human_answer', which --label_column names, so 'answer' is read" in caplog.text


@pytest.mark.parametrize("write", [lines, table])
def test_a_mistyped_name_does_not_read_another_column(tmp_path, write):
    with pytest.raises(UserError, match=r"line 1: .*no 'human_anser'.*Is it 'human_answer'\?"):
        read(tmp_path, write({**USUAL, "human_answer": "is"}), (), "human_anser")


@pytest.mark.parametrize(
    "content",
    [
        FAULTS / "own_column_names.csv",
        table(OWN),
        lines(OWN),
        lines({"review": "a", "question": "b"}),
        lines({"context": "a", "asked": "b"}),
    ],
)
def test_the_error_tells_of_the_flags(tmp_path, content):
    with pytest.raises(UserError, match=r"line 1: .*--text_columns PASSAGE QUESTION"):
        read(tmp_path, content, (), None)


@pytest.mark.parametrize(
    ("texts", "label", "cause"), [("abc", None, "not 3 columns"), ("ab", "b", "one column twice")]
)
def test_flags_that_cannot_be_right(texts, label, cause):
    with pytest.raises(UserError, match=cause):
        named_columns(list(texts), label)


@pytest.mark.parametrize(
    ("content", "field"),
    [
        (FAULTS / "merged_cells.csv", "context"),
        ("context,question,answer\na b,q,a\na b,,b", "question"),
    ],
)
def test_merged_cells_are_named(tmp_path, content, field):
    with pytest.raises(UserError, match=f"line 3: has no '{field}'.*merged cells"):
        read(tmp_path, content, (), None)
