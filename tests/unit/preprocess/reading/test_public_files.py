"""Other people's files, with the counts that their descriptions give."""

import gzip
import json

from evaluate.reading.scorers import SQUAD, score
from preprocess.reading.examples import GoldAnswer
from preprocess.reading.files import read_questions


def is_in_place(answer, context):
    return answer.start is not None and context.startswith(answer.text, answer.start)


def misplaced_first_answers(questions):
    return sum(not is_in_place(question.answers[0], question.context) for question in questions)


def answers_in(questions):
    return [answer for question in questions for answer in question.answers]


def test_cmrc_train(public_data):
    questions = read_questions([public_data / "cmrc2018/cmrc2018_train.json"])
    assert (len(questions), misplaced_first_answers(questions)) == (10_142, 21)


def test_cmrc_dev_in_both_layouts(public_data):
    nested = read_questions([public_data / "cmrc2018/cmrc2018_dev.json"])
    original = read_questions([public_data / "layouts/cmrc2018_dev_original.json"])
    assert (len(nested), misplaced_first_answers(nested)) == (3219, 3)
    assert sum(answer.start is None for answer in answers_in(nested)) == 193
    assert [question.id for question in original] == [question.id for question in nested]
    # The official scorer reads the nested file, where the 29 numbers are text: they must agree.
    assert answers_in(original) == [GoldAnswer(answer.text) for answer in answers_in(nested)]


def test_dureader(public_data):
    questions = read_questions([public_data / "layouts/dureader_robust_dev.json"])
    assert len(questions) == 1417
    assert all(question.answers for question in questions)
    assert all(answer.text and answer.start is None for answer in answers_in(questions))


def test_covid_qa(public_data):
    questions = read_questions([public_data / "layouts/covid_qa.json"])
    assert (len(questions), misplaced_first_answers(questions)) == (1380, 234)
    assert questions[0].id == "262"
    assert max(len(question.context) for question in questions) // 1000 == 67


def test_mrqa_is_labelled_by_spans_and_scored_by_answers(public_data):
    path = public_data / "layouts/mrqa_squad_dev.jsonl.gz"
    questions = read_questions([path])
    assert (len(questions), misplaced_first_answers(questions)) == (10_507, 0)

    with gzip.open(path) as lines:
        stated = {
            qa["qid"]: qa["answers"] for row in map(json.loads, lines) for qa in row.get("qas", [])
        }
    official = [q._replace(answers=tuple(map(GoldAnswer, stated[q.id]))) for q in questions]
    predictions = {q.id: q.context[q.answers[0].start :][:20] for q in questions}
    assert score(questions, predictions, SQUAD) == score(official, predictions, SQUAD)
