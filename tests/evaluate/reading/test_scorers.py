import json
import subprocess
import sys

import pytest

from evaluate.predictions import read_predictions
from evaluate.reading.scorers import CMRC, SQUAD, is_chinese, score
from mrc_base.errors import UserError
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.files import read_questions
from tests.cli import ROOT

SCORERS = {"squad1": SQUAD, "squad2": SQUAD, "cmrc2018": CMRC, "drcd": CMRC}


def ask(*golds, id="q", context=""):
    return Question(id, "", context, tuple(GoldAnswer(gold) for gold in golds))


def golden(public_data, name):
    entry = json.loads((public_data / "golden/scores.json").read_bytes())[name]
    questions = read_questions([public_data / entry["data"]])
    return questions, read_predictions(public_data / entry["predictions"]), entry["scores"]


@pytest.mark.parametrize("name", SCORERS)
def test_scores_equal_the_official_scripts(public_data, name):
    questions, predictions, official = golden(public_data, name)
    expected = {"unanswered": 0}
    for key, value in official.items():
        key = key.replace("exact", "em").replace("HasAns", "has_answer")
        if name == "squad2" or not key.startswith("has_answer"):
            expected[key.replace("NoAns", "no_answer")] = value
    assert score(questions, predictions, SCORERS[name]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["cmrc2018", "drcd"])
def test_each_chinese_question_scores_as_in_the_official_script(public_data, name):
    questions, predictions, _ = golden(public_data, name)
    official = json.loads((public_data / f"golden/{name}_em_f1_by_question.json").read_bytes())
    ours = {
        each.id: [round(value, 6) for value in CMRC.grade(each, predictions[each.id])]
        for each in questions
        if each.id in predictions
    }
    assert ours == official


@pytest.mark.parametrize(
    ("scorer", "prediction", "golds", "expected"),
    [
        (SQUAD, "The  Red fox!", ["red fox"], (1, 1)),
        (SQUAD, "fox red", ["red fox"], (0, 1)),
        (SQUAD, "red red", ["blue", "red fox"], (0, 0.5)),
        (SQUAD, "", [".", "fox"], (0, 0)),
        (SQUAD, "", [], (1, 1)),
        (SQUAD, "fox", [], (0, 0)),
        (CMRC, "《红狐》。", ["红狐"], (1, 1)),
        (CMRC, "狐红", ["红狐"], (0, 0.5)),
        (CMRC, "Red fox狐", ["fox"], (0, 0.5)),
        (CMRC, "1990–1995年", ["1990年"], (0, 0.5)),
        (CMRC, "。", ["，"], (1, 0)),
        (CMRC, "", ["狐"], (0, 0)),
        (CMRC, "", [], (1, 1)),
        (CMRC, "狐", [], (0, 0)),
    ],
)
def test_the_rules(scorer, prediction, golds, expected):
    assert scorer.grade(ask(*golds), prediction) == expected


def test_missing_predictions_score_nothing_and_unlabelled_questions_do_not_count():
    questions = [ask("fox", id="a"), ask(id="b"), Question("c", "", "", None)]
    scores = score(questions, {"a": "fox"}, SQUAD)
    assert (scores["em"], scores["f1"], scores["total"], scores["unanswered"]) == (50, 50, 2, 1)
    assert (scores["has_answer_em"], scores["no_answer_em"]) == (100, 0)


def test_a_file_without_labels_is_refused():
    with pytest.raises(UserError, match=r"test\.json.*gold answers"):
        score([Question("a", "", "", None, "test.json, record 1")], {"a": "fox"}, SQUAD)


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ("这只红色的狐狸叫做 Reynard，住在森林里。", True),
        ("The word for a fox is written 狐 by those who live in the north.", False),
        ("red fox 红狐", None),
        ("1, 2, 3", None),
    ],
)
def test_is_chinese(context, expected):
    assert is_chinese([ask(context=context)]) is expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": "fox"', "not valid JSON"),
        ('["fox"]', "one JSON object"),
        ('{"a": [{"text": "fox"}]}', "'a' is .* not a string"),
        ('{"a": null}', "'a' is None"),
        ('{"a": "fox", "a": "hen"}', "2 predictions for 'a'"),
    ],
)
def test_bad_prediction_files_name_the_cause(tmp_path, content, cause):
    path = tmp_path / "answers.json"
    path.write_text(content, encoding="utf-8")
    with pytest.raises(UserError, match=f"answers.json: .*{cause}"):
        read_predictions(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_predictions_are_read_in_any_unicode_encoding(tmp_path, encoding):
    (tmp_path / "answers.json").write_text('{"a": "狐"}', encoding=encoding)
    assert read_predictions(tmp_path / "answers.json") == {"a": "狐"}


def test_nltk_is_not_imported_until_needed():
    script = (
        "import sys; from evaluate.reading.scorers import CMRC; CMRC.compare('fox', ['fox']); "
        "sys.exit('nltk' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
