"""Read the text that a browser shows of an HTML file."""

from __future__ import annotations

import codecs
import re
from contextlib import suppress
from typing import Any, Iterator, NamedTuple

from mrc.inference.documents.passages import Content, TextBuilder, as_superscript
from mrc_base.errors import UserError
from mrc_base.optional import require
from preprocess.files.opening import DataFile, open_data

# Not "head": where <body> is left out, lxml puts <main>, <header> and the like in it.
_UNSEEN = {
    *("title", "script", "style", "template", "noscript", "nav", "svg"),
    *("iframe", "select", "del", "s", "strike", "rt", "rp"),
}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_LINES = {"br", "li", "tr", "dd"}
_PARAGRAPHS = {
    *_HEADINGS,
    *("p", "div", "section", "article", "main", "aside", "header", "footer", "blockquote", "pre"),
    *("ul", "ol", "dl", "dt", "table", "caption", "figure", "figcaption", "address", "hr"),
    *("form", "fieldset", "details", "summary", "center", "body"),
}
_GAPS = ("", TextBuilder.CELL_GAP, "\n", "\n\n")  # from the weakest
_GAP_AT = {"td": 1, "th": 1, **dict.fromkeys(_LINES, 2), **dict.fromkeys(_PARAGRAPHS, 3)}
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)  # browsers read on, and lxml does not
_CHARSET = re.compile(rb"<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*[\"']?([\w-]+)", re.I)
# Browsers read these as the larger encodings that contain them.
_AS_BROWSERS_DO = {
    **{"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "gbk": "gb18030"},
    **{"big5": "cp950", "shift_jis": "cp932", "euc_kr": "cp949"},
}


class Block(NamedTuple):
    gap: str  # before it
    text: str
    level: int  # of a heading, or 0


def read_html(path: str, file: DataFile, encoding: str | None) -> Content:
    with open_data(path, _declared_encoding(file) or encoding) as decoded:
        root = parse_html(decoded.text().read())
    builder = TextBuilder()
    for gap, text, level in blocks_of(root):
        builder.add(text, gap, level)
    return Content([builder.passage("" if root is None else root.findtext("head/title") or "")])


def _declared_encoding(file: DataFile) -> str | None:
    file.stream.seek(0)
    declared = _CHARSET.search(file.stream.read(4096))
    with suppress(LookupError):
        name = codecs.lookup(declared[1].decode()).name if declared else "utf-16"
        if not name.startswith("utf-16"):  # which cannot be true of bytes that read as ASCII
            return _AS_BROWSERS_DO.get(name, name)
    return None


def parse_html(text: str) -> Any:
    """Return lxml's root element, or None if there is none."""
    etree = require("lxml.etree", "reading HTML")
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    text = _END.sub("", text)
    root = etree.fromstring(text.encode("utf-8", "replace"), parser) if text.strip() else None
    for error in parser.error_log.filter_from_fatals():  # the parser drops all that follows
        raise UserError(f"line {error.line}: cannot be parsed as HTML: {error.message.strip()}")
    return root


def blocks_of(root: Any) -> Iterator[Block]:
    """Yield the runs of text between the tags that begin a paragraph, a line or a cell."""
    parts: list[str] = []
    gap, marker, level, in_cells = len(_GAPS) - 1, "", 0, 0
    is_raised = False
    for tag, opens, text in _walk(root):
        strength = _GAP_AT.get(tag, 0)
        if level and tag == "br":
            parts.append(" ")
        elif strength:
            words = " ".join("".join(parts).split())
            parts.clear()
            if words:
                yield Block(_GAPS[gap], marker + words, level)
                gap, marker = 0, ""
            in_cells += (1 if opens else -1) * (strength == 1)
            # The paragraphs of a cell must not break up its row.
            gap = max(gap, 1 if in_cells and tag == "p" else strength)
            if tag == "li":
                marker = "- " * opens
            if tag in _HEADINGS:
                level = _HEADINGS[tag] * opens
        elif tag == "sup":
            is_raised = opens
        if is_raised and text:  # which may lie in a link or a span
            text = as_superscript(text, after=next(filter(None, reversed(parts)), ""))
            is_raised = False
        parts.append(text)


def _walk(root: Any) -> Iterator[tuple[str, bool, str]]:
    """Yield each visible tag, whether it opens, and the text after it."""
    if root is not None:
        walker = require("lxml.etree", "reading HTML").iterwalk(root, events=("start", "end"))
        for event, element in walker:
            is_seen = not (
                element.tag in _UNSEEN
                # An accordion's questions are buttons, and its answers are hidden until found.
                or (element.tag == "button" and element.get("aria-expanded") is None)
                or element.get("class") == "headerlink"  # the ¶ of Sphinx and MkDocs
                or element.get("hidden") not in (None, "until-found")
                or _HIDDEN.search(element.get("style", ""))
            )
            if event == "end":
                yield element.tag if is_seen else "", False, element.tail or ""
            elif is_seen:
                yield element.tag, True, element.text or ""
            else:
                walker.skip_subtree()
    yield "body", False, ""
