"""Markers and blanks in place of an answer."""

import pytest

from mrc_base.errors import UserError
from preprocess.reading.answers import refuse_ambiguous_blanks, with_blanks_resolved
from preprocess.reading.files import read_questions
from tests.unit.preprocess.samples import FAULTS, lines, saved, table, warnings_in

ROW = {"context": "None of the well-known mills stands. ANSWERNOTFOUND", "question": "Which?"}
MILLS = (("mills", None),)


def test_a_marker_means_no_answer_unless_it_is_a_word_of_the_passage(caplog):
    questions = read_questions([FAULTS / "no_answer_words.csv"])
    assert [each.answers for each in questions] == [(("1820", None),), (), (), (), None, (), ()]
    counted, ambiguous = warnings_in(caplog)
    assert "N/A or CANNOTANSWER: 5 (" in counted
    assert "'None' is ambiguous" in ambiguous and "no_answer_words.csv, line 6" in ambiguous


def test_quacs_marker_is_no_span(caplog):
    questions = read_questions([FAULTS / "cannotanswer.json"])
    assert [each.answers for each in questions] == [(("1998", 31),), ()]
    assert "CANNOTANSWER: 1 (" in caplog.text


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"answer": "ANSWERNOTFOUND"}, ()),
        ({"answers": ["ANSWERNOTFOUND", "mills"]}, ()),
        ({"answers": ["ANSWERNOTFOUND", "mills", "mills"]}, MILLS * 2),
        ({"answers": ["n/a", "mills"]}, MILLS),
        ({"answer": " Not mentioned. "}, ()),
        ({"answer": "[No Answer]"}, ()),
        ({"answer": "N/A", "answer_start": 0}, ()),
        ({"answer": "None", "answer_start": 0}, (("None", 0),)),
        ({"answer": "-", "answer_start": 16}, (("-", 16),)),
        ({"answer": "None", "is_impossible": False}, (("None", None),)),
        ({"answer": "None", "is_impossible": True}, ()),
        ({"answer": "none"}, None),
        ({"answer": "None of the"}, (("None of the", None),)),
        ({"answer": "Na"}, (("Na", None),)),
        ({"answer": "", "is_impossible": False}, None),
        ({"answer": "", "is_impossible": True}, ()),
        ({"answer": "", "answer_start": -1}, ()),
        ({"answer": "", "annotator": 1, "annotation_id": 3}, ()),
        ({"answers": []}, ()),
    ],
)
def test_what_a_file_says_explicitly_is_no_blank(tmp_path, fields, expected):
    [question] = read_questions([saved(tmp_path, lines({**ROW, **fields}))])
    assert question.answers == expected
    refuse_ambiguous_blanks([question])


@pytest.mark.parametrize("write", [lines, table])
def test_a_blank_is_ambiguous_in_any_layout(tmp_path, write):
    rows = [{**ROW, "id": n, "answer": answer} for n, answer in enumerate(["mills", "N/A", " "])]
    questions = read_questions([saved(tmp_path, write(*rows))])
    with pytest.raises(UserError, match="the answer is blank, as in 1 of 3"):
        refuse_ambiguous_blanks(questions)
    assert [each.answers for each in with_blanks_resolved(questions, False)] == [MILLS, (), None]
    assert [each.answers for each in with_blanks_resolved(questions, True)] == [MILLS, (), ()]


def test_a_blank_row_that_another_answers_is_labelled(tmp_path):
    content = table({**ROW, "answer": ""}, {**ROW, "answer": "mills"})
    [question] = with_blanks_resolved(read_questions([saved(tmp_path, content)]), False)
    assert question.answers == MILLS
