"""What a report shows of the answers that a seed gave."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from typing import Sequence

from mrc.tasks.reading.cases import KINDS, WRONG_VERDICT, Case
from mrc.tasks.review import Bar, Glossed, MarkedMistakes, Review, ShownTable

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
        declined = case.question.kind == "no_answer"
        length = 0 if declined else max(len(_LENGTH_UNIT.findall(texts[0])), 1)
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
