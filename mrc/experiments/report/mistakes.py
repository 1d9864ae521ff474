"""The list of mistakes. They travel as data, and mistakes.js draws a few at a time."""

from __future__ import annotations

from pathlib import Path

from mrc.experiments.html.markup import json_block, tag
from mrc.experiments.html.page import Section, notice, remark
from mrc.tasks.review import MarkedMistakes

_ORDERS = {"confidence": "Most confident first", "f1": "Lowest F1 first", "file": "In file order"}
_BY_LABEL = {"label": "Least likely label first"}


def mistakes_section(marked: MarkedMistakes, examples: int) -> Section:
    if not marked.mistakes:
        return Section("Mistakes", remark(f"None: all {examples:,} answers match exactly."))
    orders = {**_BY_LABEL, **_ORDERS} if "label_probability" in marked.mistakes[0] else _ORDERS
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
            [tag("option", kind) for kind in marked.kinds],
            id="kind",
            aria_label="Kind of error",
        ),
        tag(
            "select",
            [tag("option", words, value=order) for order, words in orders.items()],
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
        json_block("mistake-data", marked._asdict()),
    ]
    here = Path(__file__)
    return Section("Mistakes", content, [here.with_suffix(".css")], [here.with_suffix(".js")])
