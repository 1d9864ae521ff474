"""Answers that are spread over rows, hidden, or spelled in another Unicode form."""

import unicodedata

import pytest

from evaluate.reading.scorers import SQUAD, score
from preprocess.reading.answers import placements
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.files import read_questions
from tests.unit.preprocess.samples import FAULTS, lines, saved, table

ROW = {"context": "At the north pier at six.", "question": "Where?"}
ANSWERS = ["the north pier", "north pier at six"]


@pytest.mark.parametrize(
    "content",
    [
        FAULTS / "answers_one_per_row.csv",
        lines(*({**ROW, "id": 1, "answer": answer} for answer in ANSWERS)),
        table(*({**ROW, "answer": answer} for answer in ["", *ANSWERS])),
    ],
)
def test_rows_alike_but_for_their_answer_are_one_question(tmp_path, content):
    [question] = read_questions([saved(tmp_path, content)])
    assert [answer.text for answer in question.answers] == ANSWERS
    assert score([question], {question.id: ANSWERS[0]}, SQUAD)["em"] == 100


def test_rows_with_other_ids_stay_apart(tmp_path):
    content = lines(*({**ROW, "id": answer, "answer": answer} for answer in ANSWERS))
    assert len(read_questions([saved(tmp_path, content)])) == 2


@pytest.mark.parametrize(
    "content",
    [
        FAULTS / "clue_fake_answers.json",
        lines({**ROW, "answers": {"text": ["FAKE_ANSWER"], "answer_start": [0]}}),
        table({**ROW, "answer": "placeholder"}),
    ],
)
def test_placeholders_are_no_labels(tmp_path, caplog, content):
    assert read_questions([saved(tmp_path, content)])[0].answers is None
    assert "taken as unlabelled, since their answers are placeholders: 1" in caplog.text


def test_a_placeholder_in_the_passage_is_an_answer(tmp_path):
    content = lines({"context": "It is a placeholder.", "question": "q", "answer": "placeholder"})
    assert read_questions([saved(tmp_path, content)])[0].answers == (("placeholder", None),)


def test_an_answer_in_nfd_is_found():
    [question] = read_questions([FAULTS / "vietnamese_nfd_answer.jsonl"])
    assert next(placements(question))[:2] == (19, 25)


@pytest.mark.parametrize("written", ["Hà Nội", "Hà Nô\u0323i", "서울", "がっこう"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_any_form_is_found_in_any_other(written, form):
    answer = GoldAnswer(unicodedata.normalize(form, written))
    for spelling in (written, unicodedata.normalize("NFD", written)):
        question = Question("", "", f"ở {spelling}.", (answer,))
        assert next(placements(question))[:2] == (2, 2 + len(spelling))


def test_no_match_parts_a_letter_from_its_accent():
    assert not list(placements(Question("", "", "Hà Nội", (GoldAnswer("Ha\u0300 No"),))))
