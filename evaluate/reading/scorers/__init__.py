"""Score a set of predictions against the questions' gold answers."""

from __future__ import annotations

import re
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from evaluate.reading.scorers import cmrc, squad
from evaluate.tally import Tally, ratio
from mrc_base.errors import UserError
from preprocess.reading.examples import Question

_HAN_OR_WORD = re.compile(rf"([{cmrc.HAN}])|[^\W\d_{cmrc.HAN}]+")
_LANGUAGE_SAMPLE = 200  # questions


class Grade(NamedTuple):
    """How one prediction did, each from 0 to 1."""

    em: float
    f1: float


class Scorer(NamedTuple):
    """A data set's rules for comparing a prediction with the gold answers."""

    name: str
    compare: Callable[[str, Sequence[str]], tuple[float, float]]

    def grade(self, question: Question, prediction: str | None) -> Grade:
        """Grade a labelled question. Giving no prediction is wrong even if it has no answer."""
        if prediction is None:
            return Grade(0.0, 0.0)
        return Grade(*self.compare(prediction, [gold.text for gold in question.answers or ()]))


SQUAD = Scorer("squad", squad.grade)
CMRC = Scorer("cmrc2018", cmrc.grade)


def score(
    questions: Sequence[Question], predictions: Mapping[str, str], scorer: Scorer
) -> dict[str, Any]:
    """Return `em` and `f1` (0 to 100), `total` and `unanswered`, over the labelled questions.

    Where some have an answer and some have none, each kind also gets figures of its own.
    """
    return tally_answers(labelled(questions), predictions, scorer).scores()


def tally_answers(
    questions: Sequence[Question], predictions: Mapping[str, str], scorer: Scorer
) -> Tally:
    """The questions must be labelled. They are grouped by the kind of their answer."""
    grades = [(*scorer.grade(each, predictions.get(each.id)), 1) for each in questions]
    kinds = ["has_answer" if each.answers else "no_answer" for each in questions]
    present = sorted(set(kinds))
    apart = present if len(present) > 1 else []

    def rates(sums: np.ndarray) -> dict[str, np.ndarray]:
        *of_grades, counts = np.split(sums, 3, axis=-1)
        found = {}
        for name, points in zip(Grade._fields, of_grades):
            found[name] = ratio(100 * points.sum(-1), counts.sum(-1))
            by_kind = np.moveaxis(ratio(100 * points, counts), -1, 0)
            found.update(zip([f"{kind}_{name}" for kind in apart], by_kind))
        return found

    facts = {
        "total": len(questions),
        "unanswered": sum(each.id not in predictions for each in questions),
        **{f"{kind}_total": kinds.count(kind) for kind in apart},
    }
    groups = np.array([[present.index(kind)] for kind in kinds])
    return Tally(np.array(grades, float), rates, facts, groups, len(present))


def labelled(questions: Sequence[Question]) -> list[Question]:
    """The questions that can be scored. It is an error if there are none."""
    found = [question for question in questions if question.answers is not None]
    if not found:
        where = f"{questions[0].source}: " if questions and questions[0].source else ""
        raise UserError(
            f"{where}none of the {len(questions)} questions has gold answers, so there is "
            "nothing to score. Give a labelled file."
        )
    return found


def is_chinese(questions: Sequence[Question]) -> bool | None:
    """Whether a sample of the text is mostly Chinese, or None where it is mixed or has no words."""
    step = len(questions) // _LANGUAGE_SAMPLE + 1
    sample = (questions[index] for index in range(0, len(questions), step))
    text = " ".join(f"{question.text} {question.context[:500]}" for question in sample)
    units = _HAN_OR_WORD.findall(text)  # a Chinese character, or "" for a word of another script
    if not units:
        return None
    share = 1 - units.count("") / len(units)
    return None if 0.1 < share < 0.7 else share >= 0.7
