"""Grade each dev answer, sort the errors by kind, and make the report's tables of them."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from pathlib import Path
from typing import NamedTuple, Sequence, Tuple

from evaluate.predictions import read_predictions
from evaluate.reading.scorers import Grade, Scorer
from mrc.tasks.review import Bar, Glossed, MarkedMistakes, Review, ShownTable, read_nbest
from mrc_base.files import JsonObject
from preprocess.reading.answers import placements
from preprocess.reading.examples import VERDICTS, Question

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
_CHINESE = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # rare ones too
# A Chinese character, or a word. No space follows Chinese punctuation, so that ends a word too.
_LENGTH_UNIT = re.compile(
    rf"[{_CHINESE}]|[^\W{_CHINESE}][^\s{_CHINESE}、。，；：！？（）「」《》]*"
)
_BY_CHARACTER = ("simplified", "traditional", "japanese")
_LONGEST_OF_GROUP = (0, 1, 2, 4, 8, 16, 32)
_GROUP_NAMES = ("no answer", "1", "2", "3 to 4", "5 to 8", "9 to 16", "17 to 32", "33 or more")
_LANGUAGE_TAGS = {
    "english": "en",
    "simplified": "zh-Hans",
    "traditional": "zh-Hant",
    "japanese": "ja",
    "korean": "ko",
}
_KIND_NAMES = {"span": "a span", "yes": "yes", "no": "no", "no_answer": "no answer"}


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
    """Make a case for each of these labelled questions that the seed has a prediction for."""
    predictions = read_predictions(seed_folder / "predictions.json")
    nbest = read_nbest(seed_folder, _checked, "each id needs a list of text, start and probability")
    return [
        make_case(question, predictions[question.id], nbest.get(question.id, ()), scorer)
        for question in questions
        if question.id in predictions
    ]


def make_case(
    question: Question, prediction: str, nbest: Sequence[JsonObject], scorer: Scorer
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


def _checked(nbest: JsonObject) -> dict[str, list[JsonObject]]:
    for entry in (entry for entries in nbest.values() for entry in entries):
        if not ("text" in entry and type(entry["start"]) is int and 0 <= entry["probability"] <= 1):
            raise ValueError(entry)
    return dict(nbest)


def _place(context: str, text: str, entry: JsonObject | None) -> Range | None:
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


def review(cases: Sequence[Case], expected: int, language: str) -> Review:
    if not cases:
        return Review(0)
    absent = expected - len(cases)
    em, f1 = _scores(cases)
    tables = [_by_kind(cases), _by_length(cases, language in _BY_CHARACTER)]
    if any(case.question.kind in ("yes", "no") for case in cases):
        tables.append(_by_kind_of_answer(cases))
    return Review(
        len(cases),
        tables,
        _marked([case for case in cases if case.kind], _LANGUAGE_TAGS.get(language, "")),
        [(case.confidence, case.grade.em) for case in cases if case.confidence is not None],
        f"EM {em:.2f}, F1 {f1:.2f}.",
        [f"Dev questions left out for lack of a prediction: {absent:,}."] if absent else [],
    )


def _by_kind(cases: Sequence[Case]) -> ShownTable:
    mistakes = [case for case in cases if case.kind]
    rows = []
    for kind, meaning in KINDS.items():
        group = [case for case in mistakes if case.kind == kind]
        lost = 100 * sum(1 - case.grade.f1 for case in group) / len(cases)
        if kind == WRONG_VERDICT and not group:
            continue
        rows.append(
            [
                Glossed(kind, meaning),
                Bar(len(group) / max(len(mistakes), 1), f"{len(group):,}"),
                _scores(group)[1] if group else None,
                lost,
            ]
        )
    return ShownTable("By kind of error", ["the prediction", "mistakes", "F1", "F1 lost"], rows)


def _by_kind_of_answer(cases: Sequence[Case]) -> ShownTable:
    groups = {
        name: [case for case in cases if case.question.kind == kind]
        for kind, name in _KIND_NAMES.items()
    }
    rows = [_row(name, group) for name, group in groups.items() if group]
    return ShownTable("By kind of answer", ["gold answer", "questions", "EM", "F1"], rows)


def _row(name: str, group: Sequence[Case]) -> list[object]:
    return [name, len(group), *(Bar(x / 100, f"{x:.2f}") for x in _scores(group))]


def _by_length(cases: Sequence[Case], chinese: bool) -> ShownTable:
    groups: dict[int, list[Case]] = {}
    for case in cases:
        texts = [gold.text for gold in case.question.answers or () if gold.text]
        unanswerable = case.question.kind == "no_answer"
        length = 0 if unanswerable else max(len(_LENGTH_UNIT.findall(texts[0])), 1)
        groups.setdefault(bisect_left(_LONGEST_OF_GROUP, length), []).append(case)
    rows = [_row(_GROUP_NAMES[index], group) for index, group in sorted(groups.items())]
    unit = "Chinese characters; a number or a foreign word counts as one" if chinese else "words"
    remark = f"The length of the first gold answer, in {unit}."
    return ShownTable("By answer length", ["length", "questions", "EM", "F1"], rows, remark)


def _marked(mistakes: Sequence[Case], language: str) -> MarkedMistakes:
    passages: dict[str, int] = {}  # each is stored once, however many questions it has
    rows = [
        {
            "id": case.question.id,
            "question": case.question.text,
            "passage": passages.setdefault(case.question.context, len(passages)),
            "predicted": case.predicted._asdict(),
            "golds": [gold._asdict() for gold in case.golds],
            "kind": case.kind,
            "f1": round(100 * case.grade.f1, 1),
            "confidence": None if case.confidence is None else round(case.confidence, 5),
        }
        for case in mistakes
    ]
    kinds = {case.kind for case in mistakes}
    return MarkedMistakes(language, [kind for kind in KINDS if kind in kinds], list(passages), rows)


def _scores(cases: Sequence[Case]) -> list[float]:
    columns_of_grades = zip(*(case.grade for case in cases))
    return [100 * math.fsum(column) / len(cases) for column in columns_of_grades]
