import json
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluate.reading.calibration import best_threshold, cross_fitted_thresholds, with_margin
from evaluate.reading.scorers import SQUAD, score
from evaluate.reading.spans import Decoded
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


@pytest.mark.parametrize(
    ("answered", "declined", "expected"), [(-9, 4, 0), (-9, -3, -4), (2, 9, 3), (-6, -5, -5.5)]
)
def test_in_a_wide_gap_the_threshold_stays_near_the_models_own(answered, declined, expected):
    decoded = Decoded(no_answer_scores={"answered": answered, "declined": declined})
    assert with_margin(answered, decoded) == expected


def guessing(seed, passages, count=60):
    """Half of the questions have no answer, and the no-answer scores cannot tell which."""
    draw = random.Random(seed)
    questions = [
        Question(str(n), f"who {n}", f"passage {passages(n)}", (GoldAnswer("fox"),) * (n % 2))
        for n in range(count)
    ]
    return questions, Decoded(
        best_texts={each.id: "fox" for each in questions},
        no_answer_scores={each.id: draw.gauss(0, 3) for each in questions},
    )


def thresholds_of(questions, decoded):
    passages = {each.id: each.context for each in questions}
    return cross_fitted_thresholds(questions, decoded, SQUAD, passages)


def test_random_scores_gain_on_the_questions_that_fitted_them_and_not_across_folds():
    fitted, crossed = [], []
    for seed in range(60):
        questions, decoded = guessing(seed, lambda n: n // 2)
        thresholds, odds = thresholds_of(questions, decoded), decoded.no_answer_scores
        answers = {key: "" if odds[key] > thresholds[key] else "fox" for key in odds}
        fitted.append(best_threshold(questions, decoded, SQUAD)["best_f1"])
        crossed.append(score(questions, answers, SQUAD)["f1"])
    assert np.mean(fitted) > 56 and np.mean(crossed) == pytest.approx(50, abs=2)


@pytest.mark.parametrize("seed", range(5))
def test_a_passages_own_labels_and_scores_play_no_part_in_its_threshold(seed):
    questions, decoded = guessing(seed, lambda n: n // 6)
    before = thresholds_of(questions, decoded)
    assert before == thresholds_of(questions[::-1], decoded)
    changed = [each._replace(answers=()) for each in questions[:6]] + questions[6:]
    odds = {**decoded.no_answer_scores, **{str(n): n - 9.0 for n in range(6)}}
    after = thresholds_of(changed, replace(decoded, no_answer_scores=odds))
    assert {after[str(n)] for n in range(6)} == {before["0"]} and after != before


@pytest.mark.parametrize(
    "passages", [lambda n: 0, lambda n: n % 2, lambda n: min(n, 5), lambda n: " " * n]
)
def test_too_few_passages_are_parted_by_question(passages):
    questions, decoded = guessing(0, passages)
    odds = {each.id: -0.5 if each.answers else 0.5 for each in questions}
    odds = {key: 7 + value for key, value in odds.items()}
    assert set(thresholds_of(questions, replace(decoded, no_answer_scores=odds)).values()) == {7}


def test_a_lone_question_has_nothing_to_fit_on_and_an_unlabelled_one_no_fold():
    (first, second), decoded = guessing(0, lambda n: n, count=2)
    assert thresholds_of([first._replace(answers=None), second], decoded) == {"1": 0}
