"""Build a self-contained HTML page. Every string is escaped, unless it is `Html`."""

from __future__ import annotations

import base64
import hashlib
import json
from html import escape
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from mrc_base import __version__


class Html(str):
    """Markup. Any other string is escaped on its way into a page."""


def join(*children: object) -> Html:
    """Concatenate the children as markup. Lists are flattened, and None is left out."""
    return Html("".join(map(_markup_of, children)))


def tag(element: str, *children: object, **attributes: object) -> Html:
    """Make an element. In attribute names, `class_` means class and `aria_label` aria-label."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    end = "" if element in ("input", "link", "meta") else f"</{element}>"
    return Html(f"<{element}{pairs}>{join(*children)}{end}")


def json_block(element_id: str, value: object) -> Html:
    """Embed data for a script to read. With no "<" left in it, nothing can close its element."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return tag("script", Html(text), type="application/json", id=element_id)


def table(
    header: Sequence[object], rows: Sequence[Sequence[object]], summary_rows: int = 0
) -> Html:
    """Make a table whose rows are named by their first cell. `summary_rows` go in its foot."""
    lines = [
        tag("tr", tag("th", name, scope="row"), [tag("td", cell) for cell in cells])
        for name, *cells in rows
    ]
    cut = len(lines) - summary_rows
    head = tag("thead", tag("tr", [tag("th", name, scope="col") for name in header]))
    foot = tag("tfoot", lines[cut:]) if summary_rows else None
    return tag("div", tag("table", head, tag("tbody", lines[:cut]), foot), class_="table")


def _markup_of(child: object) -> str:
    if isinstance(child, Html):
        return child
    if isinstance(child, (list, tuple)):
        return join(*child)
    return "" if child is None else escape(str(child))


class Section(NamedTuple):
    """A titled part of a page, with the files of `styles` and `scripts` that it needs."""

    title: str
    content: object
    styles: Sequence[Path] = ()
    scripts: Sequence[Path] = ()

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


def page(title: str, lead: object, sections: Sequence[Section], served: bool = False) -> str:
    """Make a whole page. `lead` follows the title. Only a `served` page may call its server."""
    styles = [
        Path(__file__).with_name("page.css"),
        *(path for section in sections for path in section.styles),
    ]
    scripts = [_asset(path) for section in sections for path in section.scripts]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_policy(scripts, served)),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("link", rel="icon", href="data:,"),  # or the browser would ask for one
        [tag("style", _asset(path)) for path in styles],
    )
    links = [tag("a", section.title, href=f"#{section.anchor}") for section in sections]
    body = tag(
        "body",
        tag("nav", tag("div", tag("b", "run-mrc"), links)),
        tag(
            "main",
            tag("header", tag("h1", title), lead),
            [tag("section", tag("h2", s.title), s.content, id=s.anchor) for s in sections],
            tag("footer", f"Written by run-mrc {__version__}"),
        ),
        [tag("script", script) for script in scripts],
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def notice(*words: object) -> Html:
    """Highlight something that is missing, or that the reader must not overlook."""
    return tag("p", words, class_="notice")


def remark(*words: object) -> Html:
    return tag("p", words, class_="remark")


def card(title: str | None, *content: object) -> Html:
    return tag("div", tag("h3", title) if title else None, content, class_="card")


def columns(cards: Sequence[Html], narrow: bool = False) -> Html:
    """Lay cards out two abreast, or three if `narrow`, where the window has room."""
    return tag("div", cards, class_="columns narrow" if narrow else "columns")


def headlines(figures: Mapping[str, object]) -> Html:
    tiles = [tag("div", tag("dt", name), tag("dd", value)) for name, value in figures.items()]
    return tag("dl", tiles, class_="headlines")


def collapsible(summary: str, *content: object) -> Html:
    return tag("details", tag("summary", summary), join(*content))


def _asset(path: Path) -> Html:
    return Html(path.read_text(encoding="utf-8"))


def _policy(scripts: Sequence[str], served: bool) -> str:
    """Make a content security policy under which injected markup could run and fetch nothing."""
    digests = (base64.b64encode(hashlib.sha256(text.encode()).digest()) for text in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests) or "'none'"
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {allowed}"
    return f"{policy}; connect-src 'self'" if served else policy
