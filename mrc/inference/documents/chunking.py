"""Cut a text into chunks of about one window, between paragraphs or else between sentences."""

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
_MARKER = r"(?:[-*+•◦▪‣–]|\(?(?:\d{1,3}|[a-z])[.)])[^\S\r\n]"
_ITEM = re.compile(rf"\s*{_MARKER}")
# A colon, and then items, each of which runs to the next blank line.
_LIST = re.compile(
    rf"[:：][^\S\r\n]*(?=[\r\n])(?:\s+{_MARKER}[^\r\n]*(?:{_LINE_END}[^\S\r\n]*\S[^\r\n]*)*)+"
)
_LONGEST_LEAD_IN = 200


class IntroducedList(NamedTuple):
    start: int
    end: int
    lead_in: str  # the sentence before it, which ends with a colon


class _Segment(NamedTuple):
    start: int
    end: int
    size: int


def chunk_ranges(text: str) -> Iterator[tuple[int, int]]:
    """Find the chunks' ranges, which cover all of the text but the white space between them."""
    paragraphs = (part for each in _paragraphs(text) for part in _parts(text, each))
    return ((chunk.start, chunk.end) for chunk in _packed(paragraphs, SMALLEST))


def introduced_lists(text: str) -> list[IntroducedList]:
    """Find the lists that follow a colon, so that one of several chunks can repeat its lead-in."""
    lists = []
    for found in _LIST.finditer(text):
        before = text[max(0, found.start() - _LONGEST_LEAD_IN) : found.start() + 1]
        lead_in = split_sentences(_GAP.split(before)[-1])[-1]
        lists.append(IntroducedList(found.start() + 1, found.end(), lead_in))
    return lists


def _paragraphs(text: str) -> Iterator[_Segment]:
    """Split at blank lines, but not below a heading or a colon, or above an item of a list."""
    start = below = 0
    for gap in _GAP.finditer(text):
        above = text[below : gap.start()].strip() or "# "
        leads_in = _HEADING.match(above) or above.endswith((":", "："))
        if not (leads_in or _ITEM.match(text, gap.end(), gap.end() + _LONGEST_LEAD_IN)):
            yield _segment(text, start, gap.start())
            start = gap.end()
        below = gap.end()
    if text[start:].strip():
        yield _segment(text, start, len(text))


def _parts(text: str, paragraph: _Segment) -> Iterable[_Segment]:
    if paragraph.size <= LARGEST:
        return [paragraph]
    units = (unit for each in _sentences(text, paragraph) for unit in _split_to_fit(text, each))
    return _packed(units, paragraph.size / math.ceil(paragraph.size / LARGEST))


def _sentences(text: str, paragraph: _Segment) -> Iterator[_Segment]:
    end = paragraph.start
    for sentence in split_sentences(text[paragraph.start : paragraph.end]):
        start = text.index(sentence, end)
        end = start + len(sentence)
        yield _segment(text, start, end)


def _split_to_fit(
    text: str, segment: _Segment, patterns: tuple[re.Pattern[str], ...] = (_LINE, _WORD)
) -> Iterator[_Segment]:
    """Split a sentence that is too long, such as a list or a table, into lines or else words."""
    if segment.size <= LARGEST:
        yield segment
        return
    for found in patterns[0].finditer(text, segment.start, segment.end):
        yield from _split_to_fit(text, _segment(text, *found.span()), patterns[1:])


def _packed(segments: Iterable[_Segment], enough: float) -> Iterator[_Segment]:
    """Join neighbours until they are large `enough`, but never beyond the largest size."""
    held = None
    for segment in segments:
        if held and held.size < enough and held.size + segment.size <= LARGEST:
            held = _Segment(held.start, segment.end, held.size + segment.size)
            continue
        if held:
            yield held
        held = segment
    if held:
        yield held


def _segment(text: str, start: int, end: int) -> _Segment:
    own = text[start:end]
    size = len("".join(own.split()).encode("utf-8"))
    return _Segment(end - len(own.lstrip()), start + len(own.rstrip()), size)
