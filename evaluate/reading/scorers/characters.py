"""EM and F1 of one answer over bags of characters: the plain rule, and three data sets' own."""

from __future__ import annotations

import string
from collections import Counter
from statistics import mean
from typing import Iterable, Sequence, Tuple

Marks = Tuple[float, float]  # EM and F1, from 0 to 1

_KORQUAD_PUNCTUATION = str.maketrans(
    {**dict.fromkeys(string.punctuation), **dict.fromkeys("'\"《》<>〈〉()‘’", " ")}
)


def grade(prediction: str, golds: Sequence[str]) -> Marks:
    """Only letters and digits count. No `golds` means that the question is unanswerable."""
    predicted = _letters_and_digits(prediction)
    return _best(_marks(predicted, _letters_and_digits(gold)) for gold in golds or [""])


def grade_cjrc(prediction: str, golds: Sequence[str]) -> Marks:
    """Each gold answer is left out in turn, as it must be when its annotator is the one scored."""
    if len(golds) < 2:
        return grade(prediction, golds)
    marks = [grade(prediction, [gold]) for gold in golds]
    ems, f1s = zip(*(_best(marks[:out] + marks[out + 1 :]) for out in range(len(marks))))
    return mean(ems), mean(f1s)


def grade_korquad(prediction: str, golds: Sequence[str]) -> Marks:
    """Spaces count for EM alone. Two empty answers match, but share nothing for F1."""
    predicted, *references = (
        text.lower().translate(_KORQUAD_PUNCTUATION).split()
        for text in (prediction, *(golds or [""]))
    )
    return _best(
        (float(predicted == reference), _f1("".join(predicted), "".join(reference)))
        for reference in references
    )


def grade_jsquad(prediction: str, golds: Sequence[str]) -> Marks:
    predicted, *references = (
        " ".join(text.lower().rstrip("。").split()) for text in (prediction, *golds)
    )
    return _best(_marks(predicted, each) for each in list(filter(None, references)) or [""])


def _letters_and_digits(text: str) -> str:
    return "".join(each for each in text.lower() if each.isalpha() or each.isdigit())


def _marks(predicted: str, reference: str) -> Marks:
    return (1.0, 1.0) if predicted == reference else (0.0, _f1(predicted, reference))


def _f1(predicted: str, reference: str) -> float:
    shared = sum((Counter(predicted) & Counter(reference)).values())
    return 2 * shared / (len(predicted) + len(reference)) if shared else 0.0


def _best(marks: Iterable[Marks]) -> Marks:
    ems, f1s = zip(*marks)
    return max(ems), max(f1s)
