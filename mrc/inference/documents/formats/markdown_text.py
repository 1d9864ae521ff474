"""Read Markdown as its text, without markup or comments, and keep each word's place in the file."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from mrc.inference.documents.formats.html_text import blocks_of, parse_html
from mrc.inference.documents.passages import Passage, TextBuilder, as_superscript
from mrc_base.optional import require

_LINE_END = re.compile(r"\r\n|\r|\n")
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*[\r\n]+(?=[\w-]+ *[:=])(.*?[\r\n])\1[ \t]*(?=[\r\n]|\Z)", re.DOTALL
)
_TITLE = re.compile(r"(?<![^\r\n])title *[:=] *[\"']?([^\r\n]*?)[\"']? *[\r\n]")
_TAG = re.compile(r"<[^<>]*>")
_STRIKE = re.compile(r"</?(?:del|s|strike)[\s>]", re.IGNORECASE)
_LINK_TARGET = re.compile(r"[*_~`\s]*\](?:\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\])?")
_IMAGE = re.compile(rf"!\[[^\]]*{_LINK_TARGET.pattern}")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


def read_markdown(source: str) -> Passage:
    front = _FRONT_MATTER.match(source)
    title = _TITLE.search(front[2]) if front else None
    writer = _Writer(source, front.end() if front else 0)
    for token in _parser().parse(source[writer.cursor :]):
        writer.write_block(token)
    passage = writer.builder.passage(title[1] if title else "")
    return passage._replace(origins=writer.origins, is_extracted=False)


@lru_cache(maxsize=None)
def _parser() -> Any:
    parser = require("markdown_it", "reading Markdown").MarkdownIt("commonmark")
    # Without text_join, an entity or an escape stays a token, which knows how it was spelled.
    return parser.enable(["table", "strikethrough"]).disable("text_join")


class _Writer:
    """Writes the parser's text, and looks for it in the source: tokens know only their lines."""

    def __init__(self, source: str, start: int) -> None:
        self.builder, self.cursor = TextBuilder(), start
        self.origins: list[tuple[int, int]] = []
        self._source, self._end = source, len(source)
        self._lines = [start, *(x.end() for x in _LINE_END.finditer(source, start)), len(source)]
        self._gap, self._level = "", 0

    def write_block(self, token: Any) -> None:
        if token.map:
            first, self._end = (self._lines[min(n, len(self._lines) - 1)] for n in token.map)
            self.cursor = max(self.cursor, first)
        kind = token.type
        if kind == "list_item_open":
            self._gap = "\n"
            self._write(f"{token.info}{token.markup}")
            self._gap = " "
        elif kind == "tr_open":
            self._gap = "\n"
        elif kind in ("td_close", "th_close"):
            self._gap = self._gap or TextBuilder.CELL_GAP  # an empty cell may begin a row
        elif kind == "heading_open":
            self._level = int(token.tag[1])
        elif kind == "inline":
            self._write_inline(token.children)
        elif kind in ("fence", "code_block"):
            self._skip(_LINE_END if kind == "fence" else None)
            for line in token.content.splitlines():
                self._write(line.strip())
                self._gap = "\n"
        elif kind == "html_block":
            self._write_html(token.content)
        if kind in ("paragraph_close", "heading_close", "table_close", "fence", "code_block"):
            self._gap, self._level = "\n\n", 0

    def _write_inline(self, tokens: Any) -> None:
        start, is_struck = self.builder.length + len(self._gap) * bool(self.builder.length), False
        for number, token in enumerate(tokens):
            kind = token.type
            if kind in ("s_open", "s_close"):
                is_struck = kind == "s_open"
            elif kind in ("text", "code_inline", "text_special"):
                spelled = token.markup if kind == "text_special" else token.content
                self._write("" if is_struck else token.content, spelled)
            elif kind in ("softbreak", "hardbreak"):
                self._gap = self._gap or self._skip(_LINE_END) or "\n"
            elif kind == "html_inline":
                self._skip(_COMMENT if token.content.startswith("<!--") else _TAG)
                if _STRIKE.match(token.content):
                    is_struck = not token.content.startswith("</")
                self._gap = self._gap or " " * token.content.lower().startswith("<br")
                if token.content.lower() == "<sup>" and 0 < number < len(tokens) - 1:
                    before, raised = tokens[number - 1].content, tokens[number + 1].content
                    self._gap = self._gap or "^" * (as_superscript(raised, before) != raised)
            elif kind == "image":
                self._skip(_IMAGE)
            elif kind == "link_close" and token.markup != "autolink":
                self._skip(_LINK_TARGET)
        if self._level:
            self.builder.mark_heading(start, self._level)

    def _write_html(self, html: str) -> None:
        """Write word by word, since tags and comments may lie between any two."""
        source, offset = self._source, self.cursor
        own = source[offset : self._end]
        for pattern in (_COMMENT, _TAG):
            own = pattern.sub(lambda found: " " * len(found[0]), own)
        for gap, text, level in blocks_of(parse_html(html)):
            self._gap, start = gap, self.builder.length + len(gap) * bool(self.builder.length)
            for word in text.split():
                at = own.find(word, self.cursor - offset, self.cursor - offset + 2000)
                self._add(word, offset + at if at >= 0 else -1, len(word))
                self._gap = " "
            if level:
                self.builder.mark_heading(start, level)
        self._gap = "\n\n"

    def _write(self, text: str, spelled: str | None = None) -> None:
        spelled = spelled or text
        self._add(text, self._source.find(spelled, self.cursor, self._end), len(spelled))

    def _add(self, text: str, at: int, length: int) -> None:
        """Append text that has this place and length in the source. -1 is for no known place."""
        if text:
            self.origins.append((self.builder.add(text, self._gap), max(at, self.cursor)))
            self._gap = ""
        if at >= 0:
            self.cursor = at + length

    def _skip(self, pattern: re.Pattern[str] | None) -> str:
        found = pattern and pattern.search(self._source, self.cursor, self._end)
        if not found:
            return ""
        self.cursor = found.end()
        return found[0]
