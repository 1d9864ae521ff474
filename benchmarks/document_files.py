"""Write an article as a PDF, Word or HTML file, through other people's libraries."""

from __future__ import annotations

from html import escape
from itertools import accumulate
from pathlib import Path
from typing import Any, Callable, Sequence, Union

import docx
import lxml.html
from lxml.html import builder
from reportlab.lib.styles import ParagraphStyle, getSampleStyleSheet
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Paragraph, SimpleDocTemplate

PARAGRAPHS_IN_SECTION = 3  # about as many as fill half a page

# Gives the page or the heading of an offset in a paragraph, as the writer laid them out.
PlaceOf = Callable[[int, int], Union[int, str]]

_DEJAVU = Path("/usr/share/fonts/truetype/dejavu/DejaVuSerif.ttf")
registerFont(TTFont("Body", str(_DEJAVU) if _DEJAVU.is_file() else "Vera.ttf"))


def write_pdf(path: Path, title: str, paragraphs: Sequence[str]) -> PlaceOf:
    body = ParagraphStyle("body", fontName="Body", fontSize=11, leading=14, spaceAfter=8)
    drawn: list[tuple[int, int]] = []  # the page and the letters of each part of a paragraph

    class Template(SimpleDocTemplate):
        def afterFlowable(self, part: Any) -> None:
            if isinstance(part, Paragraph) and part.style.fontName == "Body":
                lines = part.blPara.lines
                words = [x[1] if isinstance(x, tuple) else [w.text for w in x.words] for x in lines]
                drawn.append((self.page, sum(_letters("".join(each)) for each in words)))

    def footer(canvas: Any, document: Any) -> None:
        canvas.drawString(290, 40, str(document.page))

    story = [Paragraph(escape(title), getSampleStyleSheet()["Title"])]
    story += [Paragraph(escape(text, quote=False), body) for text in paragraphs]
    Template(str(path), title=title).build(story, onFirstPage=footer, onLaterPages=footer)
    ends = list(accumulate(letters for _, letters in drawn))

    def page_of(paragraph: int, offset: int) -> int:
        before = _letters("".join(paragraphs[:paragraph]) + paragraphs[paragraph][:offset])
        return next((page for (page, _), end in zip(drawn, ends) if before < end), drawn[-1][0])

    return page_of


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))


def write_word(path: Path, title: str, paragraphs: Sequence[str]) -> PlaceOf:
    document = docx.Document()
    document.add_heading(title, 0)
    for number, text in enumerate(paragraphs):
        if not number % PARAGRAPHS_IN_SECTION:
            document.add_heading(_heading_of(number, 0), 1)
        document.add_paragraph(text)
    document.save(str(path))
    return _heading_of


def write_html(path: Path, title: str, paragraphs: Sequence[str]) -> PlaceOf:
    body = builder.BODY(builder.H1(title))
    for number, text in enumerate(paragraphs):
        if not number % PARAGRAPHS_IN_SECTION:
            body.append(builder.H2(_heading_of(number, 0)))
        body.append(builder.P(text))
    page = builder.HTML(builder.HEAD(builder.TITLE(title)), body)
    path.write_bytes(lxml.html.tostring(page, doctype="<!DOCTYPE html>", pretty_print=True))
    return _heading_of


def _heading_of(paragraph: int, offset: int) -> str:
    return f"Part {paragraph // PARAGRAPHS_IN_SECTION + 1}"


WRITERS = [(".pdf", write_pdf), (".docx", write_word), (".html", write_html)]
