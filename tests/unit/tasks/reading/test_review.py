import json

import pytest

from evaluate.reading.scorers import CMRC, SQUAD
from mrc.experiments.report import write_report
from mrc.tasks.reading.review import make_case
from preprocess.reading.examples import GoldAnswer, Question
from tests.unit.experiments.runs import mistakes_of, write_answers

TOWN = "Boats come up the Silver River to Ashford. In 1749 the mill burned, and in 1749 it rose."
CHINESE = "東安鎮建於1749年。船隻沿著銀溪駛來，次年通航。"


def case_of(context, golds, prediction, scorer=SQUAD):
    answers = tuple(GoldAnswer(gold, context.rfind(gold)) for gold in golds)
    start = context.find(prediction)
    nbest = [{"text": prediction, "start": start, "probability": 0.25}]
    return make_case(Question("q", "Which?", context, answers), prediction, nbest, scorer)


@pytest.mark.parametrize(
    ("golds", "prediction", "kind"),
    [
        (["Silver River"], "the Silver River", None),
        ([], "", None),
        (["Silver River"], "Ashford", "no overlap"),
        (["Silver River"], "Silver River to Ashford", "too long"),
        (["Silver River"], "River", "too short"),
        (["Silver River"], "Riv", "too short"),
        (["silver  river"], "Silver River to Ashford", "too long"),  # placed despite its spacing
        (["Silver River"], "River to Ashford", "partial overlap"),
        (["Silver River"], "", "wrongly empty"),
        ([], "Ashford", "wrongly answered"),
        (["Ashford", "Silver River"], "River", "too short"),
        (["1749"], "In 1749", "too long"),  # the other 1749
        (["Ashford"], "o", "no overlap"),  # a letter of it, found elsewhere
        (["not there"], "Ashford", "no overlap"),
    ],
)
def test_kinds_of_error(golds, prediction, kind):
    assert case_of(TOWN, golds, prediction).kind == kind


@pytest.mark.parametrize(
    ("prediction", "kind"),
    [("銀溪", "partial overlap"), ("沿著銀", None), ("銀", "too short"), ("駛來", "no overlap")],
)
def test_kinds_in_chinese_where_spans_may_touch(prediction, kind):
    assert case_of(CHINESE, ["沿著銀"], prediction, CMRC).kind == kind


def test_each_gold_answer_is_placed_as_a_label_would_be():
    answers = (
        GoldAnswer("Ashford", 3),
        GoldAnswer("silver  river", None),
        GoldAnswer("Elmwick", 0),
    )
    case = make_case(Question("q", "Which?", TOWN, answers), "mill", [], SQUAD)
    assert [gold.place and TOWN[slice(*gold.place)] for gold in case.golds] == [
        "Ashford",
        "Silver River",
        None,
    ]


def test_confidence_and_place_are_those_of_the_answer_given():
    question = Question("q", "When?", TOWN, (GoldAnswer("Ashford", 34),))
    second = TOWN.rindex("1749")
    nbest = [
        {"text": "", "start": 0, "probability": 0.7},
        {"text": "1749", "start": second, "probability": 0.3},
    ]
    case = make_case(question, "1749", nbest, SQUAD)
    assert (case.confidence, case.predicted.place) == (0.3, (second, second + 4))
    assert make_case(question, "", nbest[1:], SQUAD).confidence == 0
    assert make_case(question, "1749", [], SQUAD).confidence is None


def test_mistakes_are_those_of_the_official_scorer(public_data, tmp_path):
    golden = public_data / "golden"
    predictions = json.loads((golden / "drcd_predictions.json").read_bytes())
    official = json.loads((golden / "drcd_em_f1_by_question.json").read_bytes())
    write_answers(tmp_path, public_data / "drcd/dev_part.json", predictions, "drcd")
    found = {each["id"]: each["f1"] for each in mistakes_of(write_report(tmp_path))}
    wrong = {key: 100 * f1 for key, (em, f1) in official.items() if not em and key in predictions}
    assert len(wrong) > 100
    assert found == pytest.approx(wrong, abs=0.051)
