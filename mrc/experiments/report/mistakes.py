"""The list of mistakes. They travel as data, and mistakes.js draws a few at a time."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

from mrc.experiments.html.markup import json_block, tag
from mrc.experiments.html.page import Section, notice, remark
from mrc.experiments.report.reading_cases import KINDS, Case

_LANGUAGE_TAGS = {"english": "en", "simplified": "zh-Hans", "traditional": "zh-Hant"}
_ORDERS = {"confidence": "Most confident first", "f1": "Lowest F1 first", "file": "In file order"}


def mistakes_section(cases: Sequence[Case], language: str) -> Section:
    mistakes = [case for case in cases if case.kind]
    if not mistakes:
        return Section("Mistakes", remark(f"None: all {len(cases):,} answers match exactly."))
    kinds = {case.kind for case in mistakes}
    controls = [
        tag(
            "input",
            type="search",
            id="filter",
            placeholder="Filter by question, answer, passage or id",
            aria_label="Filter",
        ),
        tag(
            "select",
            tag("option", "Every kind", value=""),
            [tag("option", kind) for kind in KINDS if kind in kinds],
            id="kind",
            aria_label="Kind of error",
        ),
        tag(
            "select",
            [tag("option", words, value=order) for order, words in _ORDERS.items()],
            id="order",
            aria_label="Order",
        ),
    ]
    key = [
        tag("mark", "predicted", class_="predicted"),
        tag("mark", "gold", class_="gold"),
        tag("mark", "both", class_="predicted gold"),
    ]
    content = [
        tag("div", controls, class_="controls"),
        tag("p", tag("span", id="count", role="status"), key, class_="remark key"),
        tag("noscript", notice("The list of mistakes needs JavaScript.")),
        tag("div", id="mistake-list"),
        tag("button", "Show more", id="more", hidden=""),
        json_block("mistake-data", {"language": _LANGUAGE_TAGS[language], **_data(mistakes)}),
    ]
    here = Path(__file__)
    return Section("Mistakes", content, [here.with_suffix(".css")], [here.with_suffix(".js")])


def _data(mistakes: Sequence[Case]) -> dict[str, Any]:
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
    return {"passages": list(passages), "mistakes": rows}
