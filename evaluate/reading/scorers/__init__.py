"""Score predictions against gold answers, by each data set's official rules."""

from __future__ import annotations

import string
import unicodedata
from collections import Counter
from statistics import mean
from typing import Callable, Iterable, Mapping, NamedTuple, Sequence, Tuple

import numpy as np

from evaluate.reading.scorers import cmrc
from evaluate.tally import Tally, ratio
from mrc_base.errors import UserError
from preprocess.reading.answers import passage_spellings, scored_words
from preprocess.reading.examples import Question

_EmAndF1 = Tuple[float, float]  # EM and F1, from 0 to 1

_KORQUAD_PUNCTUATION = str.maketrans(
    {**dict.fromkeys(string.punctuation), **dict.fromkeys("'\"《》<>〈〉()‘’", " ")}
)


class Grade(NamedTuple):
    """The EM and F1 of one prediction, each from 0 to 1."""

    em: float
    f1: float


class Scorer(NamedTuple):
    """A data set's rules for comparing a prediction with the gold answers."""

    name: str
    compare: Callable[[str, Sequence[str]], tuple[float, float]]

    @property
    def credits_abstaining(self) -> bool:
        """Whether a correct abstention earns F1. In KorQuAD, two empty answers share nothing."""
        return self.compare("", [])[1] > 0

    def grade(self, question: Question, prediction: str | None) -> Grade:
        """Grade a labelled question. Giving no prediction is wrong even if it has no answer."""
        if prediction is None:
            return Grade(0.0, 0.0)
        golds = [gold.text for gold in question.answers or ()]
        texts = [prediction, *golds, *passage_spellings(question)]
        composed = [unicodedata.normalize("NFC", text) for text in texts]
        # Slices of one passage share a Unicode form, and are compared as the official scripts do.
        if composed != texts and not all(text in question.context for text in texts):
            texts = composed
        return Grade(*self.compare(texts[0], texts[1:]))


def score(
    questions: Sequence[Question], predictions: Mapping[str, str], scorer: Scorer
) -> dict[str, float]:
    """Return `em` and `f1` (0 to 100), `total` and `unanswered`, over the labelled questions.

    Where they have several kinds of answer, each kind also gets figures of its own.
    """
    return tally_answers(labelled(questions), predictions, scorer).scores()


def tally_answers(
    questions: Sequence[Question], predictions: Mapping[str, str], scorer: Scorer
) -> Tally:
    """Grade labelled questions, grouped by the kind of their answer."""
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
    """Select the questions that can be scored. It is an error if there are none."""
    found = [question for question in questions if question.answers is not None]
    if not found:
        where = f"{questions[0].source}: " if questions and questions[0].source else ""
        raise UserError(
            f"{where}none of the {len(questions)} questions has gold answers, so there is "
            "nothing to score. Give a labelled file."
        )
    return found


def _grade_squad(prediction: str, golds: Sequence[str]) -> tuple[float, float]:
    """Grade by SQuAD 2.0's rules, which extend 1.1's. No `golds` means unanswerable."""
    predicted = scored_words(prediction)
    # A gold answer such as "." has no words, and counts only where there is no other.
    references = [words for words in map(scored_words, set(golds)) if words] or [()]
    if predicted in references:
        return 1.0, 1.0
    return 0.0, max(_f1(predicted, reference) for reference in references)


def _grade_characters(prediction: str, golds: Sequence[str]) -> _EmAndF1:
    """Compare bags of letters and digits. No `golds` means that the question is unanswerable."""
    predicted = _letters_and_digits(prediction)
    return _best(_em_and_f1(predicted, _letters_and_digits(gold)) for gold in golds or [""])


def _grade_cjrc(prediction: str, golds: Sequence[str]) -> _EmAndF1:
    """Average over leaving each gold answer out in turn, as CJRC's script does."""
    if len(golds) < 2:
        return _grade_characters(prediction, golds)
    grades = [_grade_characters(prediction, [gold]) for gold in golds]
    ems, f1s = zip(*(_best(grades[:out] + grades[out + 1 :]) for out in range(len(grades))))
    return mean(ems), mean(f1s)


def _grade_korquad(prediction: str, golds: Sequence[str]) -> _EmAndF1:
    """Compare characters, with spaces only for EM. Two empty answers match, with an F1 of 0."""
    predicted, *references = (
        text.lower().translate(_KORQUAD_PUNCTUATION).split()
        for text in (prediction, *(golds or [""]))
    )
    return _best(
        (float(predicted == reference), _f1("".join(predicted), "".join(reference)))
        for reference in references
    )


def _grade_jsquad(prediction: str, golds: Sequence[str]) -> _EmAndF1:
    predicted, *references = (
        " ".join(text.lower().rstrip("。").split()) for text in (prediction, *golds)
    )
    return _best(_em_and_f1(predicted, each) for each in list(filter(None, references)) or [""])


def _letters_and_digits(text: str) -> str:
    return "".join(each for each in text.lower() if each.isalpha() or each.isdigit())


def _em_and_f1(predicted: str, reference: str) -> _EmAndF1:
    return (1.0, 1.0) if predicted == reference else (0.0, _f1(predicted, reference))


def _f1(predicted: Sequence[str], reference: Sequence[str]) -> float:
    shared = sum((Counter(predicted) & Counter(reference)).values())
    return 2 * shared / (len(predicted) + len(reference)) if shared else 0.0


def _best(grades: Iterable[_EmAndF1]) -> _EmAndF1:
    ems, f1s = zip(*grades)
    return max(ems), max(f1s)


SQUAD = Scorer("squad", _grade_squad)
CMRC = Scorer("cmrc", cmrc.grade)
SCORERS = {
    scorer.name: scorer
    for scorer in (
        SQUAD,
        CMRC,
        Scorer("characters", _grade_characters),
        Scorer("cjrc", _grade_cjrc),
        Scorer("korquad", _grade_korquad),
        Scorer("jsquad", _grade_jsquad),
    )
}
