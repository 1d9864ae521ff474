"""Fit what a reader decodes with on labelled questions: a temperature and a no-answer threshold."""

from __future__ import annotations

from collections import Counter
from itertools import compress
from typing import Collection, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from evaluate.reading.scorers import Grade, Scorer, labelled
from evaluate.reading.spans import CANDIDATES, Decoded
from preprocess.reading.examples import Question
from preprocess.windows.parts import Part, normalize_text

BINS = 10
_TEMPERATURES = 2.0 ** (np.arange(-48, 81) / 16)  # from 1/8 to 32, about 4% apart
_LEAST_PROBABILITY = 1e-6  # of an outcome, so that one wrong label costs little

FOLDS = 5


def calibrate(
    questions: Sequence[Question], decoded: Decoded, scorer: Scorer, threshold: float = 0.0
) -> tuple[float, dict[str, float]]:
    """Fit the temperature at which an answer's probability is its chance of an exact match.

    With two passages or more, also return `ece_before` and `ece_after`. For `ece_after`, each
    passage's questions get the temperature that fits all the others.
    """
    questions = labelled(questions)
    lists = [decoded.ranked(question.id, threshold)[:CANDIDATES] for question in questions]
    right = np.array(
        [scorer.grade(each, spans[0].text).em for each, spans in zip(questions, lists)]
    )
    gaps = np.full((len(lists), max(map(len, lists))), -np.inf)
    for row, spans in zip(gaps, lists):
        row[: len(spans)] = [span.score - spans[0].score for span in spans]

    confidences = np.column_stack([_confidence(gaps, each) for each in _TEMPERATURES])
    of_outcome = np.where(right[:, None], confidences, 1 - confidences)
    numbers: dict[str, int] = {}
    passages = [numbers.setdefault(question.context, len(numbers)) for question in questions]
    losses = np.zeros((len(numbers), len(_TEMPERATURES)))
    np.add.at(losses, passages, -np.log(np.maximum(of_outcome, _LEAST_PROBABILITY)))
    # A standard normal prior on its logarithm keeps the temperature of a few questions near 1.
    total = losses.sum(axis=0) + np.log(_TEMPERATURES) ** 2 / 2

    temperature = float(_TEMPERATURES[total.argmin()])
    if len(numbers) < 2:
        return temperature, {}
    from_the_others = (total - losses).argmin(axis=1)[passages]
    return temperature, {
        "ece_before": calibration_error(_confidence(gaps, 1.0), right),
        "ece_after": calibration_error(confidences[np.arange(len(right)), from_the_others], right),
    }


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    """Compute the expected calibration error (ECE) over bins of equal width, from 0 to 1."""
    bins = np.minimum((confidences * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def _confidence(gaps: np.ndarray, temperature: float) -> np.ndarray:
    """Compute the first answer's probability, from each answer's score less the first's."""
    return 1 / np.exp(gaps / temperature).sum(axis=1)


class _Graded(NamedTuple):
    """A row for each question, from the lowest no-answer score to the highest."""

    scores: np.ndarray
    answered: np.ndarray  # the EM and F1 of its best span
    abstained: np.ndarray  # those of no answer


def best_threshold(
    questions: Sequence[Question], decoded: Decoded, scorer: Scorer
) -> dict[str, float]:
    """Return `best_em` and `best_f1`, each with the threshold at which `decoded.answers` gives it.

    `decoded` must come from decoding with `unanswerable`. Of equally good thresholds, the lowest
    no-answer score is taken, as in the official SQuAD 2.0 script.
    """
    return _best_thresholds(_graded(_by_no_answer_score(questions, decoded), decoded, scorer))


def chosen_threshold(best: Mapping[str, float], scorer: Scorer) -> float:
    """Choose which of `best_threshold`'s two thresholds a model answers with."""
    return best["best_f1_threshold" if scorer.credits_abstaining else "best_em_threshold"]


def with_margin(threshold: float, decoded: Decoded) -> float:
    """Move a threshold away from the scores next to it, without changing any answer.

    It goes midway between them or, in a gap wider than 2, as near to 0 as a margin of 1 allows. One
    that equals a question's score would flip its answer on a change in the logits' last bits. One
    at the edge of a wide gap would abstain on new questions that the model itself answers.
    """
    return _with_margin(threshold, decoded.no_answer_scores.values())


def cross_fitted_thresholds(
    questions: Sequence[Question], decoded: Decoded, scorer: Scorer, passages: Mapping[str, str]
) -> dict[str, float]:
    """Fit a threshold for each labelled question, on the questions of the other folds.

    `passages` has, by id, the passage that puts a question in its fold. A lone question gets 0.
    """
    ranked = _by_no_answer_score(questions, decoded)
    graded, ids = _graded(ranked, decoded, scorer), [each.id for each in ranked]
    thresholds = dict.fromkeys(ids, 0.0)
    for held_out in _folds(ranked, passages):
        others = _Graded(*(column[~held_out] for column in graded))
        fitted = _with_margin(
            chosen_threshold(_best_thresholds(others), scorer), others.scores.tolist()
        )
        thresholds.update(dict.fromkeys(compress(ids, held_out), fitted))
    return thresholds


def _folds(questions: Sequence[Question], passages: Mapping[str, str]) -> Iterator[np.ndarray]:
    """Yield a mask for each fold, of whole passages where that leaves enough to fit on."""
    groups = [passages[each.id] for each in questions]
    sizes = _group_sizes(groups)
    if len(sizes) < FOLDS or 2 * max(sizes) > len(groups):
        groups = [f"{group}\0{each.text}" for group, each in zip(groups, questions)]
        sizes = _group_sizes(groups)
    count = min(FOLDS, len(sizes))
    for number in range(count if count > 1 else 0):
        yield np.array(Part(count, 1 / count, number, held_out=True).holds(groups))


def _group_sizes(groups: Sequence[str]) -> Collection[int]:
    """Count the members of each group, taking texts as equal where `Part` does."""
    same = {group: normalize_text(group) for group in set(groups)}
    return Counter(same[group] for group in groups).values()


def _by_no_answer_score(questions: Sequence[Question], decoded: Decoded) -> list[Question]:
    return sorted(labelled(questions), key=lambda question: decoded.no_answer_scores[question.id])


def _graded(ranked: Sequence[Question], decoded: Decoded, scorer: Scorer) -> _Graded:
    return _Graded(
        np.array([decoded.no_answer_scores[each.id] for each in ranked]),
        np.array([scorer.grade(each, decoded.best_texts[each.id]) for each in ranked]),
        np.array([scorer.grade(each, "") for each in ranked]),
    )


def _best_thresholds(graded: _Graded) -> dict[str, float]:
    scores, answered, abstained = graded
    # Row n has the EM and F1 of answering the first n questions and abstaining on the rest.
    totals = np.cumsum([abstained.sum(axis=0), *(answered - abstained)], axis=0)
    below_all = 0.0 if scores[0] > 0 else np.nextafter(scores[0], -np.inf)
    thresholds = np.append(below_all, scores)
    # No threshold can separate questions whose scores are equal.
    totals[:-1][thresholds[:-1] == thresholds[1:]] = -np.inf

    best = {}
    for name, column in zip(Grade._fields, totals.T):
        row = column.argmax()
        best[f"best_{name}"] = float(100 * column[row] / len(scores))
        best[f"best_{name}_threshold"] = float(thresholds[row])
    return best


def _with_margin(threshold: float, scores: Collection[float]) -> float:
    answered = max((score for score in scores if score <= threshold), default=-np.inf)
    abstained = min((score for score in scores if score > threshold), default=np.inf)
    if abstained - answered <= 2:
        return (answered + abstained) / 2
    return min(max(0.0, answered + 1), abstained - 1)
