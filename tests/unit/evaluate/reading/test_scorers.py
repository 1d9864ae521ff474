import json
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluate.predictions import read_predictions
from evaluate.reading.scorers import CMRC, SCORERS, SQUAD, score
from evaluate.reading.scorers.cmrc import words_of
from mrc.settings.groups import SCORER_NAMES
from mrc_base.errors import UserError
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.files import read_questions
from tests.cli import ROOT

OFFICIAL = {"squad1": SQUAD, "squad2": SQUAD, "cmrc2018": CMRC, "drcd": CMRC}


def ask(*golds, id="q", context=""):
    return Question(id, "", context, tuple(GoldAnswer(gold) for gold in golds))


def golden(public_data, name):
    entry = json.loads((public_data / "golden/scores.json").read_bytes())[name]
    questions = read_questions([public_data / entry["data"]])
    return questions, read_predictions(public_data / entry["predictions"]), entry["scores"]


@pytest.mark.parametrize("name", OFFICIAL)
def test_scores_equal_the_official_scripts(public_data, name):
    questions, predictions, official = golden(public_data, name)
    expected = {"unanswered": 0}
    for key, value in official.items():
        key = key.replace("exact", "em").replace("HasAns", "has_answer")
        if name == "squad2" or not key.startswith("has_answer"):
            expected[key.replace("NoAns", "no_answer")] = value
    assert score(questions, predictions, OFFICIAL[name]) == pytest.approx(expected, abs=1e-6)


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


def test_jsquad_gives_its_golden_score(public_data):
    questions = read_questions([public_data / "jsquad/valid-v1.3.json"])
    predictions = read_predictions(public_data / "golden/jsquad_predictions.json")
    scores = score(questions, predictions, SCORERS["jsquad"])
    assert (scores["em"], scores["f1"]) == pytest.approx((12.224223, 69.304739), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "prediction", "golds", "expected"),
    [
        ("characters", "丙丁甲乙", ["甲乙丙丁"], (0, 1)),
        ("characters", "《Fox》 2号!", ["狐", "fox2号"], (1, 1)),
        ("characters", "甲甲甲", ["甲乙"], (0, 2 / 5)),
        ("characters", "。", [], (1, 1)),
        ("characters", "", ["甲"], (0, 0)),
        ("characters", "甲", [], (0, 0)),
        ("cjrc", "yes", ["YES"], (1, 1)),
        ("cjrc", "YES", ["YES", "YES", "交给了"], (1, 1)),
        ("cjrc", "交给了", ["YES", "YES", "交给了"], (2 / 3, 2 / 3)),
        ("cjrc", "", ["", "甲"], (1 / 2, 1 / 2)),
        ("cjrc", "", [], (1, 1)),
        ("cjrc", "甲乙", ["甲乙", "甲", "丙"], (2 / 3, (2 / 3 + 1 + 1) / 3)),
        ("korquad", "《서울》 특별시.", ["서울 특별시"], (1, 1)),
        ("korquad", "서울특별시", ["서울 특별시"], (0, 1)),
        ("korquad", "서울(한양)", ["서울 한양"], (1, 1)),
        ("korquad", "3.1운동", ["31운동"], (1, 1)),
        ("korquad", "서울에서", ["부산", "서울"], (0, 2 / 3)),
        ("korquad", "", [], (1, 0)),
        ("jsquad", "東京。。", ["東京"], (1, 1)),
        ("jsquad", "東京。 ", ["東京"], (0, 4 / 5)),
        ("jsquad", "New\u3000 York", ["new york"], (1, 1)),
        ("jsquad", "a b", ["ab"], (0, 4 / 5)),
        ("jsquad", "", ["。", "東京"], (0, 0)),
        ("jsquad", "", ["。"], (1, 1)),
        ("cmrc", "", ["", "狐"], (0, 0)),
    ],
)
def test_the_rules_over_characters(name, prediction, golds, expected):
    assert SCORERS[name].grade(ask(*golds), prediction) == pytest.approx(expected)


def test_the_flag_offers_every_scorer():
    assert tuple(SCORERS) == SCORER_NAMES


@pytest.mark.parametrize("name", SCORERS)
@given(
    text=st.text("Hàộiが한é", min_size=2), forms=st.tuples(*[st.sampled_from(["NFC", "NFD"])] * 3)
)
def test_an_answer_matches_in_any_unicode_form(name, text, forms):
    context, gold, prediction = (unicodedata.normalize(form, text) for form in forms)
    assert SCORERS[name].grade(ask(gold, context=context), prediction) == (1, 1)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("1990–1995", 1),
        ("a—b", 1),
        ("'fox", 1),
        ("'a fox", 3),
        ("fox.» hen", 3),
        ("a. fox, hen", 4),
    ],
)
def test_words_are_those_of_nltk_3_8_on_any_release(text, count):
    assert len(words_of(text)) == count


def test_missing_predictions_score_nothing_and_unlabelled_questions_do_not_count():
    questions = [ask("fox", id="a"), ask(id="b"), Question("c", "", "", None)]
    scores = score(questions, {"a": "fox"}, SQUAD)
    assert (scores["em"], scores["f1"], scores["total"], scores["unanswered"]) == (50, 50, 2, 1)
    assert (scores["has_answer_em"], scores["no_answer_em"]) == (100, 0)


def test_a_file_without_labels_is_refused():
    with pytest.raises(UserError, match=r"test\.json.*gold answers"):
        score([Question("a", "", "", None, "test.json, record 1")], {"a": "fox"}, SQUAD)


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
