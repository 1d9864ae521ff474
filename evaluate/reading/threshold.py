"""Find the no-answer threshold that scores best on a labelled set."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from evaluate.reading.scorers import Grade, Scorer, labelled
from evaluate.reading.spans import Decoded
from preprocess.reading.examples import Question


def best_threshold(
    questions: Sequence[Question], decoded: Decoded, scorer: Scorer
) -> dict[str, float]:
    """Return `best_em` and `best_f1`, each with the threshold at which `decoded.answers` gives it.

    `decoded` must come from decoding with `unanswerable`. Of equally good thresholds, the lowest
    no-answer score is taken, as in the official SQuAD 2.0 script.
    """
    ranked = sorted(labelled(questions), key=lambda question: decoded.no_answer_scores[question.id])
    scores = np.array([decoded.no_answer_scores[question.id] for question in ranked])
    answered = np.array([scorer.grade(each, decoded.best_texts[each.id]) for each in ranked])
    declined = np.array([scorer.grade(each, "") for each in ranked])

    # Row n has the EM and F1 of answering the first n questions and declining the rest.
    totals = np.cumsum([declined.sum(axis=0), *(answered - declined)], axis=0)
    below_all = 0.0 if scores[0] > 0 else np.nextafter(scores[0], -np.inf)
    thresholds = np.append(below_all, scores)
    # No threshold can part questions whose scores are equal.
    totals[:-1][thresholds[:-1] == thresholds[1:]] = -np.inf

    best = {}
    for name, column in zip(Grade._fields, totals.T):
        row = column.argmax()
        best[f"best_{name}"] = float(100 * column[row] / len(ranked))
        best[f"best_{name}_threshold"] = float(thresholds[row])
    return best


def with_margin(threshold: float, decoded: Decoded) -> float:
    """A threshold that parts the questions alike, midway between them or 1 from the nearest.

    One that equals a question's score would flip its answer on a change in the logits' last bits.
    """
    scores = decoded.no_answer_scores.values()
    answered = [score for score in scores if score <= threshold]
    declined = min((score for score in scores if score > threshold), default=np.inf)
    if not answered:
        return min(threshold, declined - 1)
    return min((max(answered) + declined) / 2, max(answered) + 1)
