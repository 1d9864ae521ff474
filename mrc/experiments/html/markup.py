"""Build HTML in which every string is text, unless it was made here."""

from __future__ import annotations

import json
from html import escape
from typing import Any, Sequence


class Html(str):
    """Markup. Any other string is escaped on its way into a page."""


def join(*children: Any) -> Html:
    """The children in a row. Lists are flattened, and None is left out."""
    return Html("".join(map(_markup_of, children)))


def tag(element: str, *children: Any, **attributes: Any) -> Html:
    """In attribute names, `class_` stands for class and `aria_label` for aria-label."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    end = "" if element in ("input", "link", "meta") else f"</{element}>"
    return Html(f"<{element}{pairs}>{join(*children)}{end}")


def json_block(element_id: str, value: Any) -> Html:
    """Data for a script to read. With no "<" left in it, nothing can close its element."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return tag("script", Html(text), type="application/json", id=element_id)


def table(header: Sequence[Any], rows: Sequence[Sequence[Any]], summary_rows: int = 0) -> Html:
    """The first cell of a row names it. The last `summary_rows` are set apart."""
    lines = [
        tag("tr", tag("th", name, scope="row"), [tag("td", cell) for cell in cells])
        for name, *cells in rows
    ]
    cut = len(lines) - summary_rows
    head = tag("thead", tag("tr", [tag("th", name, scope="col") for name in header]))
    foot = tag("tfoot", lines[cut:]) if summary_rows else None
    return tag("div", tag("table", head, tag("tbody", lines[:cut]), foot), class_="table")


def _markup_of(child: Any) -> str:
    if isinstance(child, Html):
        return child
    if isinstance(child, (list, tuple)):
        return join(*child)
    return "" if child is None else escape(str(child))
