"""Fit the no-answer threshold: on a whole labelled set, or for each fold on the other folds."""

from __future__ import annotations

from collections import Counter
from itertools import compress
from typing import Collection, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from evaluate.reading.scorers import Grade, Scorer, labelled
from evaluate.reading.spans import Decoded
from preprocess.reading.examples import Question
from preprocess.windows.parts import Part, normalize_text

FOLDS = 5


class _Graded(NamedTuple):
    """A row for each question, from the lowest no-answer score to the highest."""

    scores: np.ndarray
    answered: np.ndarray  # the EM and F1 of its best span
    declined: np.ndarray  # those of no answer


def best_threshold(
    questions: Sequence[Question], decoded: Decoded, scorer: Scorer
) -> dict[str, float]:
    """Return `best_em` and `best_f1`, each with the threshold at which `decoded.answers` gives it.

    `decoded` must come from decoding with `unanswerable`. Of equally good thresholds, the lowest
    no-answer score is taken, as in the official SQuAD 2.0 script.
    """
    return _best(_graded(_ranked(questions, decoded), decoded, scorer))


def chosen_threshold(best: Mapping[str, float], scorer: Scorer) -> float:
    """The one of `best_threshold`'s two that a model answers with."""
    return best["best_f1_threshold" if scorer.credits_declining else "best_em_threshold"]


def with_margin(threshold: float, decoded: Decoded) -> float:
    """A threshold that parts the questions alike: midway, or in a gap wider than 2 nearest to 0.

    One that equals a question's score would flip its answer on a change in the logits' last bits.
    One at the edge of a wide gap would decline new questions that the model itself answers.
    """
    return _with_margin(threshold, decoded.no_answer_scores.values())


def cross_fitted_thresholds(
    questions: Sequence[Question], decoded: Decoded, scorer: Scorer, passages: Mapping[str, str]
) -> dict[str, float]:
    """Each labelled question's threshold, fitted as a model's is but on the other folds alone.

    `passages` has, by id, the passage that puts a question in its fold. A lone question gets 0.
    """
    ranked = _ranked(questions, decoded)
    graded, ids = _graded(ranked, decoded, scorer), [each.id for each in ranked]
    thresholds = dict.fromkeys(ids, 0.0)
    for held_out in _folds(ranked, passages):
        others = _Graded(*(column[~held_out] for column in graded))
        fitted = _with_margin(chosen_threshold(_best(others), scorer), others.scores.tolist())
        thresholds.update(dict.fromkeys(compress(ids, held_out), fitted))
    return thresholds


def _folds(questions: Sequence[Question], passages: Mapping[str, str]) -> Iterator[np.ndarray]:
    """A mask for each fold, of whole passages where that leaves enough to fit on."""
    groups = [passages[each.id] for each in questions]
    sizes = _sizes(groups)
    if len(sizes) < FOLDS or 2 * max(sizes) > len(groups):
        groups = [f"{group}\0{each.text}" for group, each in zip(groups, questions)]
        sizes = _sizes(groups)
    count = min(FOLDS, len(sizes))
    for number in range(count if count > 1 else 0):
        yield np.array(Part(count, 1 / count, number, held_out=True).holds(groups))


def _sizes(groups: Sequence[str]) -> Collection[int]:
    """Of the groups that `Part` tells apart."""
    same = {group: normalize_text(group) for group in set(groups)}
    return Counter(same[group] for group in groups).values()


def _ranked(questions: Sequence[Question], decoded: Decoded) -> list[Question]:
    return sorted(labelled(questions), key=lambda question: decoded.no_answer_scores[question.id])


def _graded(ranked: Sequence[Question], decoded: Decoded, scorer: Scorer) -> _Graded:
    return _Graded(
        np.array([decoded.no_answer_scores[each.id] for each in ranked]),
        np.array([scorer.grade(each, decoded.best_texts[each.id]) for each in ranked]),
        np.array([scorer.grade(each, "") for each in ranked]),
    )


def _best(graded: _Graded) -> dict[str, float]:
    scores, answered, declined = graded
    # Row n has the EM and F1 of answering the first n questions and declining the rest.
    totals = np.cumsum([declined.sum(axis=0), *(answered - declined)], axis=0)
    below_all = 0.0 if scores[0] > 0 else np.nextafter(scores[0], -np.inf)
    thresholds = np.append(below_all, scores)
    # No threshold can part questions whose scores are equal.
    totals[:-1][thresholds[:-1] == thresholds[1:]] = -np.inf

    best = {}
    for name, column in zip(Grade._fields, totals.T):
        row = column.argmax()
        best[f"best_{name}"] = float(100 * column[row] / len(scores))
        best[f"best_{name}_threshold"] = float(thresholds[row])
    return best


def _with_margin(threshold: float, scores: Collection[float]) -> float:
    answered = max((score for score in scores if score <= threshold), default=-np.inf)
    declined = min((score for score in scores if score > threshold), default=np.inf)
    if declined - answered <= 2:
        return (answered + declined) / 2
    return min(max(0.0, answered + 1), declined - 1)
