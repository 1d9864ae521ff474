import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluate.reading.scorers import SQUAD, score
from evaluate.reading.spans import Decoded
from evaluate.reading.threshold import best_threshold, with_margin
from preprocess.reading.examples import GoldAnswer, Question

GOLDS = st.sampled_from([(), (GoldAnswer("red fox"),), None])
TEXTS = st.sampled_from(["red fox", "fox", "hen", "the", ""])


@given(st.lists(st.tuples(GOLDS, TEXTS, st.integers(-2, 2)), max_size=8))
def test_the_threshold_gives_the_best_score_even_among_ties(rows):
    rows = {str(index): row for index, row in enumerate([((), "hen", 0), *rows])}
    questions = [Question(key, "", "", row[0]) for key, row in rows.items()]
    decoded = Decoded(
        best_texts={key: row[1] for key, row in rows.items()},
        no_answer_scores={key: float(row[2]) for key, row in rows.items()},
    )
    best = json.loads(json.dumps(best_threshold(questions, decoded, SQUAD), allow_nan=False))
    for name in ("em", "f1"):
        thresholds = [best[f"best_{name}_threshold"], *range(-3, 3)]
        scores = [score(questions, decoded.answers(each), SQUAD)[name] for each in thresholds]
        assert best[f"best_{name}"] == pytest.approx(scores[0]) == max(scores)
        roomy = with_margin(thresholds[0], decoded)
        for nudge in (-0.4, 0.4):
            assert decoded.answers(roomy + nudge) == decoded.answers(thresholds[0])


def test_the_threshold_is_the_score_of_the_last_question_worth_answering():
    golds = {"right": (GoldAnswer("fox"),), "half": (GoldAnswer("red big fox"),), "none": ()}
    questions = [Question(key, "", "", answers) for key, answers in golds.items()]
    decoded = Decoded(
        best_texts=dict.fromkeys(golds, "fox"),
        no_answer_scores={"right": -3.0, "half": 1.5, "none": 4.0},
    )
    assert best_threshold(questions, decoded, SQUAD) == pytest.approx(
        {"best_em": 200 / 3, "best_em_threshold": -3, "best_f1": 250 / 3, "best_f1_threshold": 1.5}
    )
