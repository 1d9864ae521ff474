"""The frame of a page that is one file and asks the network for nothing, and its furniture."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from mrc_base import __version__
from mrc.experiments.html.markup import Html, join, tag


class Section(NamedTuple):
    """`styles` and `scripts` are the files that the section needs."""

    title: str
    content: Any
    styles: Sequence[Path] = ()
    scripts: Sequence[Path] = ()

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


def page(title: str, lead: Any, sections: Sequence[Section], served: bool = False) -> str:
    """`lead` stands between the title and the first section. A `served` page may ask its server."""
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


def notice(*words: Any) -> Html:
    """Something that is missing, or that the reader must not overlook."""
    return tag("p", words, class_="notice")


def remark(*words: Any) -> Html:
    return tag("p", words, class_="remark")


def card(title: str | None, *content: Any) -> Html:
    return tag("div", tag("h3", title) if title else None, content, class_="card")


def columns(cards: Sequence[Html], narrow: bool = False) -> Html:
    """Two abreast, or three if `narrow`, where the window has room."""
    return tag("div", cards, class_="columns narrow" if narrow else "columns")


def headlines(figures: Mapping[str, Any]) -> Html:
    tiles = [tag("div", tag("dt", name), tag("dd", value)) for name, value in figures.items()]
    return tag("dl", tiles, class_="headlines")


def folded(summary: str, *content: Any) -> Html:
    return tag("details", tag("summary", summary), join(*content))


def _asset(path: Path) -> Html:
    return Html(path.read_text(encoding="utf-8"))


def _policy(scripts: Sequence[str], served: bool) -> str:
    """Even if markup did slip through, the browser would run none of it and fetch nothing."""
    digests = (base64.b64encode(hashlib.sha256(text.encode()).digest()) for text in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests) or "'none'"
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src {allowed}"
    return f"{policy}; connect-src 'self'" if served else policy
