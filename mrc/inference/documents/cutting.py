"""Cut a text into pieces of about one window, between paragraphs or else between sentences."""

from __future__ import annotations

import math
import re
from typing import Iterable, Iterator, NamedTuple

from preprocess.pretraining.files import split_sentences

# In UTF-8 bytes, which follow tokens more closely across scripts than characters do. White space
# is not counted, so that the kind of line end and the width of lines move no cut.
SMALLEST, LARGEST = 250, 1200

_LINE_END = r"(?:\r\n|\r(?!\n)|\n)"
_GAP = re.compile(rf"{_LINE_END}[^\S\r\n]*{_LINE_END}")
_HEADING = re.compile(r"#{1,6} [^\r\n]*\Z")
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_WORD = re.compile(rf"\S{{1,{SMALLEST // 4}}}")


class Run(NamedTuple):
    start: int
    end: int
    size: int


def cut(text: str) -> Iterator[tuple[int, int]]:
    """Ranges that hold all of the text but the white space between them."""
    paragraphs = (part for each in _paragraphs(text) for part in _parts(text, each))
    return ((piece.start, piece.end) for piece in _packed(paragraphs, SMALLEST))


def _paragraphs(text: str) -> Iterator[Run]:
    """A Markdown heading belongs to the paragraph below it."""
    start = below = 0
    for gap in _GAP.finditer(text):
        if not _HEADING.match(text[below : gap.start()].strip() or "# "):
            yield _run(text, start, gap.start())
            start = gap.end()
        below = gap.end()
    if text[start:].strip():
        yield _run(text, start, len(text))


def _parts(text: str, paragraph: Run) -> Iterable[Run]:
    if paragraph.size <= LARGEST:
        return [paragraph]
    units = (unit for each in _sentences(text, paragraph) for unit in _that_fit(text, each))
    return _packed(units, paragraph.size / math.ceil(paragraph.size / LARGEST))


def _sentences(text: str, paragraph: Run) -> Iterator[Run]:
    end = paragraph.start
    for sentence in split_sentences(text[paragraph.start : paragraph.end]):
        start = text.index(sentence, end)
        end = start + len(sentence)
        yield _run(text, start, end)


def _that_fit(
    text: str, run: Run, patterns: tuple[re.Pattern[str], ...] = (_LINE, _WORD)
) -> Iterator[Run]:
    """A list or a table is one long sentence, which is parted at its lines or else its words."""
    if run.size <= LARGEST:
        yield run
        return
    for found in patterns[0].finditer(text, run.start, run.end):
        yield from _that_fit(text, _run(text, *found.span()), patterns[1:])


def _packed(runs: Iterable[Run], enough: float) -> Iterator[Run]:
    """Join neighbours until they are large `enough`, but never beyond the largest size."""
    held = None
    for run in runs:
        if held and held.size < enough and held.size + run.size <= LARGEST:
            held = Run(held.start, run.end, held.size + run.size)
            continue
        if held:
            yield held
        held = run
    if held:
        yield held


def _run(text: str, start: int, end: int) -> Run:
    own = text[start:end]
    size = len("".join(own.split()).encode("utf-8"))
    return Run(end - len(own.lstrip()), start + len(own.rstrip()), size)
