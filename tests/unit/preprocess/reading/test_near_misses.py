"""Records that look like an annotation or a verdict, and are something else."""

import json

import pytest

from preprocess.layouts import read_questions
from preprocess.reading.examples import NO, YES

CATS = {"context": "Ann has six cats and no fish.", "question": "How many?"}


def answers_in(tmp_path, *rows):
    numbered = [{"id": str(number), **row} for number, row in enumerate(rows)]
    (tmp_path / "data.json").write_text(json.dumps(numbered))
    return [question.answers for question in read_questions([tmp_path / "data.json"])]


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([{"text": "", "start": -1, "end": -1}], ()),
        ([{"text": "six", "start": 8, "end": 11}, {"text": "cats"}], (("six", 8), ("cats", None))),
    ],
)
def test_an_answer_needs_no_place(answers, expected, tmp_path):
    assert answers_in(tmp_path, {**CATS, "answers": answers}) == [expected]


@pytest.mark.parametrize("other", [{"entities": [[0, 3, "PER"]]}, {"labels": []}])
def test_answers_from_another_field_are_told_of(other, tmp_path, caplog):
    answers_in(tmp_path, {**CATS, **other})
    assert "no 'answers' field" in caplog.text


def test_a_typed_reply_is_not_taken_for_no_answer(tmp_path, caplog):
    typed = {"result": [{"from_name": "reply", "value": {"text": ["six"]}}]}
    tasks = [{"data": CATS, "annotations": [each]} for each in (typed, {"result": []})]
    assert answers_in(tmp_path, *tasks) == [None, ()]
    assert "'reply'" in caplog.text


def test_a_no_in_chinese_text_is_a_span(tmp_path):
    row = {"context": "一氧化氮的化学式是NO，无色。", "question": "化学式？", "answer": "NO"}
    assert answers_in(tmp_path, row) == [(("NO", None),)]


def test_a_no_beside_verdicts_is_one(tmp_path, caplog):
    rows = [{**CATS, "answer": word} for word in ("no", "yes")]
    assert answers_in(tmp_path, *rows) == [(NO,), (YES,)]
    assert "read as a yes/no answer" in caplog.text


def test_a_repeated_row_without_an_id_stays_a_question_of_its_own(tmp_path):
    (tmp_path / "data.json").write_text(json.dumps([{**CATS, "answer": "six"}] * 3))
    assert [each.answers for each in read_questions([tmp_path / "data.json"])] == [
        (("six", None),)
    ] * 3
