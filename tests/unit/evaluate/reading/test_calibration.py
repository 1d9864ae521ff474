from dataclasses import replace

import numpy as np
import pytest

from evaluate.reading.calibration import calibrate, calibration_error
from evaluate.reading.scorers import SQUAD
from evaluate.reading.spans import Decoded, Found
from preprocess.reading.examples import GoldAnswer, Question


def answered(rows):
    """Questions and what was found, from rows of (passage, scores, the right one's place)."""
    questions, decoded = [], Decoded(n_best=5)
    for key, (passage, scores, right) in enumerate(rows):
        questions.append(Question(str(key), "", str(passage), (GoldAnswer(f"w{right}"),)))
        decoded.found[str(key)] = [Found(f"w{n}", 0, 1, each) for n, each in enumerate(scores)]
    return questions, decoded


@pytest.mark.parametrize("truth", [0.5, 3.0])
def test_the_temperature_that_made_the_labels_is_found(truth):
    random, rows = np.random.RandomState(0), []
    for number in range(3000):
        logits = -np.sort(random.normal(0, 2, random.randint(2, 6)))
        right = random.choice(len(logits), p=np.exp(logits) / np.exp(logits).sum())
        rows.append((number // 5, logits * truth, right))
    temperature, errors = calibrate(*answered(rows), SQUAD)
    assert temperature == pytest.approx(truth, rel=0.1)
    assert errors["ece_after"] < 0.03 < 0.08 < errors["ece_before"]


def test_no_passage_is_judged_by_a_temperature_that_it_shaped():
    always_right, always_wrong = [("a", [1, 0], 0)] * 50, [("b", [1, 0], 1)] * 50
    _, errors = calibrate(*answered(always_right + always_wrong), SQUAD)
    assert errors["ece_before"] == pytest.approx(1 / (1 + np.exp(-1)) - 0.5)
    # Together they would fit 50% and look perfect. Apart, each teaches the other's opposite.
    assert errors["ece_after"] > 0.7


def test_one_passage_gives_a_mild_temperature_and_no_error_figures():
    temperature, errors = calibrate(*answered([("a", [4, 0], 0)]), SQUAD)
    assert 0.8 < temperature <= 1
    assert errors == {}


def test_the_fit_does_not_depend_on_n_best():
    rows = [(number, -np.arange(40) / 4, number % 2) for number in range(20)]
    questions, decoded = answered(rows)
    shortest = replace(decoded, n_best=1, found={k: x[:20] for k, x in decoded.found.items()})
    fitted = calibrate(questions, shortest, SQUAD)
    assert fitted == calibrate(questions, replace(decoded, n_best=40), SQUAD)
    assert fitted[0] < 0.6  # the first is right half of the time, and has a fifth at 1


def test_calibration_error_weighs_bins_by_their_size():
    confidences, right = np.array([0.25, 0.9, 0.95, 1.0]), np.array([1, 1, 0, 1])
    assert calibration_error(confidences, right) == pytest.approx((0.75 + 0.85) / 4)
