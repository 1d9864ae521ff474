"""Score a set of predictions against the questions' gold answers."""

from __future__ import annotations

import unicodedata
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from evaluate.reading.scorers import characters, cmrc, squad
from evaluate.tally import Tally, ratio
from mrc_base.errors import UserError
from preprocess.reading.examples import Question
from preprocess.reading.labels import respelled


class Grade(NamedTuple):
    """How one prediction did, each from 0 to 1."""

    em: float
    f1: float


class Scorer(NamedTuple):
    """A data set's rules for comparing a prediction with the gold answers."""

    name: str
    compare: Callable[[str, Sequence[str]], tuple[float, float]]

    @property
    def credits_declining(self) -> bool:
        """KorQuAD's F1 is 0 for declining rightly, since two empty answers share nothing."""
        return self.compare("", [])[1] > 0

    def grade(self, question: Question, prediction: str | None) -> Grade:
        """Grade a labelled question. Giving no prediction is wrong even if it has no answer."""
        if prediction is None:
            return Grade(0.0, 0.0)
        golds = [gold.text for gold in question.answers or ()]
        texts = [prediction, *golds, *respelled(question)]
        composed = [unicodedata.normalize("NFC", text) for text in texts]
        # Slices of one passage share a Unicode form, and are compared as the official scripts do.
        if composed != texts and not all(text in question.context for text in texts):
            texts = composed
        return Grade(*self.compare(texts[0], texts[1:]))


SQUAD = Scorer("squad", squad.grade)
CMRC = Scorer("cmrc", cmrc.grade)
SCORERS = {
    scorer.name: scorer
    for scorer in (
        SQUAD,
        CMRC,
        Scorer("characters", characters.grade),
        Scorer("cjrc", characters.grade_cjrc),
        Scorer("korquad", characters.grade_korquad),
        Scorer("jsquad", characters.grade_jsquad),
    )
}


def score(
    questions: Sequence[Question], predictions: Mapping[str, str], scorer: Scorer
) -> dict[str, Any]:
    """Return `em` and `f1` (0 to 100), `total` and `unanswered`, over the labelled questions.

    Where they have several kinds of answer, each kind also gets figures of its own.
    """
    return tally_answers(labelled(questions), predictions, scorer).scores()


def tally_answers(
    questions: Sequence[Question], predictions: Mapping[str, str], scorer: Scorer
) -> Tally:
    """The questions must be labelled. They are grouped by the kind of their answer."""
    grades = [(*scorer.grade(each, predictions.get(each.id)), 1) for each in questions]
    kinds = [each.kind.replace("span", "has_answer") for each in questions]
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
