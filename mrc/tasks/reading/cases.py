"""Each dev question of a reading task with the answer it got, graded and told by kind of error."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple, Sequence, Tuple

from evaluate.predictions import read_predictions
from evaluate.reading.scorers import Grade, Scorer
from mrc.tasks.review import read_nbest
from preprocess.reading.examples import VERDICTS, Question
from preprocess.reading.labels import placements

Range = Tuple[int, int]  # of characters, half open

WRONG_VERDICT = "wrong verdict"
KINDS = {
    "no overlap": "apart from every gold answer",
    "too long": "a gold answer and more",
    "too short": "a part of a gold answer",
    "partial overlap": "across a gold answer's edge",
    "wrongly empty": "though there is an answer",
    "wrongly answered": "though there is no answer",
    WRONG_VERDICT: "a yes or no that is wrong, missed or out of place",
}


class Marked(NamedTuple):
    """An answer, and where it stands in the passage, if it does."""

    text: str
    place: Range | None

    def overlaps(self, other: Marked) -> bool:
        if not (self.place and other.place):
            return False
        return self.place[0] < other.place[1] and other.place[0] < self.place[1]


class Case(NamedTuple):
    question: Question
    predicted: Marked
    confidence: float | None
    grade: Grade
    golds: Sequence[Marked] = ()  # looked for in mistakes only
    kind: str | None = None  # one of KINDS, or None for an exact match


def read_cases(seed_folder: Path, questions: Sequence[Question], scorer: Scorer) -> list[Case]:
    """A case for each of these labelled questions that the seed has a prediction for."""
    predictions = read_predictions(seed_folder / "predictions.json")
    nbest = read_nbest(seed_folder, _checked, "each id needs a list of text, start and probability")
    return [
        make_case(question, predictions[question.id], nbest.get(question.id, ()), scorer)
        for question in questions
        if question.id in predictions
    ]


def make_case(
    question: Question, prediction: str, nbest: Sequence[dict[str, Any]], scorer: Scorer
) -> Case:
    # An answer that the list lacks has no share of its probability.
    entry = next((each for each in nbest if each["text"] == prediction), None)
    confidence = entry["probability"] if entry else 0.0 if nbest else None
    predicted = Marked(prediction, _place(question.context, prediction, entry))
    grade = scorer.grade(question, prediction)
    if grade.em:
        return Case(question, predicted, confidence, grade)
    golds = _golds(question)
    is_verdict = not predicted.place and prediction in [each.text for each in VERDICTS]
    kind = _kind(predicted, golds, scorer)
    if not kind.startswith("wrongly") and (is_verdict or question.kind in ("yes", "no")):
        kind = WRONG_VERDICT
    return Case(question, predicted, confidence, grade, golds, kind)


def _checked(nbest: Any) -> dict[str, list[dict[str, Any]]]:
    for entry in (entry for entries in nbest.values() for entry in entries):
        if not ("text" in entry and type(entry["start"]) is int and 0 <= entry["probability"] <= 1):
            raise ValueError(entry)
    return dict(nbest)


def _place(context: str, text: str, entry: dict[str, Any] | None) -> Range | None:
    if entry and entry.get("end") == 0:  # a yes or no, whose letters the passage may have too
        return None
    # The stored offset misses where the passage has been edited since.
    stored = entry["start"] if entry else -1
    start = stored if stored >= 0 and context.startswith(text, stored) else context.find(text)
    return (start, start + len(text)) if text and start >= 0 else None


def _golds(question: Question) -> list[Marked]:
    golds = []
    for answer in dict.fromkeys(question.answers or ()):
        found = next(placements(question._replace(answers=(answer,))), None)
        golds.append(Marked(answer.text, (found.start, found.end) if found else None))
    return golds


def _kind(predicted: Marked, golds: Sequence[Marked], scorer: Scorer) -> str:
    if not predicted.text.strip():
        return "wrongly empty"
    if not golds:
        return "wrongly answered"
    closeness = {
        gold: (gold.overlaps(predicted), scorer.compare(predicted.text, [gold.text])[1])
        for gold in golds
    }
    closest = max(golds, key=closeness.__getitem__)
    overlaps, f1 = closeness[closest]
    # Scorers compare texts, so the gold words count wherever in the passage they were found.
    if overlaps or f1:
        given, wanted = (" ".join(each.text.lower().split()) for each in (predicted, closest))
        if wanted in given:
            return "too long"
        if given in wanted:
            return "too short"
    return "partial overlap" if overlaps else "no overlap"
