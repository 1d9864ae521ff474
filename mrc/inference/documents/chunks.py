"""Turn a passage into chunks that know their subject, heading, page and place in the file."""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import Iterator, NamedTuple, Sequence, Tuple

import numpy as np

from mrc.inference.documents.chunking import chunk_ranges, introduced_lists
from mrc.inference.documents.hyphens import Dehyphenator
from mrc.inference.documents.passages import Heading, Passage

_LONGEST_HEADINGS = 300  # characters; a longer run of them is a table of contents
_LONGEST_LABEL, _MOST_LABELS = 120, 5
_NOT_WORDS = re.compile(r"[\W_]+")

Steps = Tuple[Tuple[int, int], ...]  # offsets in a chunk's text, each with the value from there on


class Chunk(NamedTuple):
    """What is searched and read at once: `subject` and `text`. Answers come from `text` alone."""

    file: str
    record: str | None  # the place of its passage in a data file
    start: int  # in the file's text, or in that passage
    text: str
    subject: str = ""  # its file's name, its title, the headings above it, and a list's lead-in
    heading: str | None = None
    pages: Steps = ()
    removed: Steps = ()  # how many characters of markup and hyphenation the file has before

    @property
    def with_subject(self) -> str:
        return f"{self.subject}.\n\n{self.text}" if self.subject else self.text

    def page_at(self, offset: int) -> int | None:
        return _value_at(self.pages, offset) or None

    def in_file(self, offset: int) -> int:
        return self.start + offset + _value_at(self.removed, offset)


def chunks_of(passage: Passage, name: str) -> Iterator[Chunk]:
    """Cut the passage of the file called `name`. The chunks' `file` is left empty."""
    dehyphenator, lists = Dehyphenator(passage.text), introduced_lists(passage.text)
    list_starts = [each.start for each in lists]
    pages, origins = np.array(passage.pages), np.array(passage.origins)
    for start, end, path in _ranges(passage):
        above = [passage.text[x.start : x.end] for x in path if x.start < start]
        own = [passage.text[x.start : x.end] for x in path if x.start >= start]
        open_list = bisect_right(list_starts, start) - 1
        in_list = open_list >= 0 and start < lists[open_list].end
        labels = [name, passage.title, *above, lists[open_list].lead_in if in_list else ""]

        text, kept = _without(passage.text, start, end, dehyphenator.cuts(start, end))
        if not text.strip():
            continue
        first, removed = start, _steps(np.empty(0))
        if not passage.is_extracted and (len(origins) or len(text) < end - start):
            in_file = _in_file(kept, origins)
            first = int(in_file[0])
            removed = _steps(in_file - first - np.arange(len(text)))
        on_pages = _steps(pages[_rows(pages, kept), 1]) if len(pages) else ()
        heading = " ".join([*above, *own][-1].split()) if path else None
        subject = _subject(labels, own)
        yield Chunk("", passage.record, first, text, subject, heading, on_pages, removed)


def _ranges(passage: Passage) -> Iterator[tuple[int, int, list[Heading]]]:
    """Cut each section on its own, and give each range the headings that it lies under."""
    text = passage.text
    path: list[Heading] = []
    start = body = 0  # of the section, and of its text below the headings
    for heading in [*passage.headings, None]:
        end = heading.start if heading else len(text)
        if heading is None or text[body:end].strip():
            body = body if text[body:end].strip() and body - start <= _LONGEST_HEADINGS else start
            for number, (first, last) in enumerate(chunk_ranges(text[body:end])):
                yield (start if body > start and not number else body + first), body + last, path
            start = end
        if heading:
            start = start if path else heading.start
            path, body = [*(x for x in path if x.level < heading.level), heading], heading.end


def _without(
    text: str, start: int, end: int, cuts: Sequence[tuple[int, int]]
) -> tuple[str, np.ndarray]:
    """Return `text[start:end]` without the cuts, and the offset of each character that is kept."""
    edges = [start, *(edge for cut in cuts for edge in cut), end]
    runs = list(zip(edges[::2], edges[1::2]))
    return "".join(text[a:b] for a, b in runs), np.concatenate([np.arange(*run) for run in runs])


def _in_file(offsets: np.ndarray, origins: np.ndarray) -> np.ndarray:
    if not len(origins):
        return offsets
    in_text, in_file = origins[_rows(origins, offsets)].T
    return offsets - in_text + in_file


def _rows(steps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.maximum(np.searchsorted(steps[:, 0], offsets, side="right") - 1, 0)


def _steps(values: np.ndarray) -> Steps:
    """List the places where the values change, counting from a value of 0."""
    changes = np.flatnonzero(np.diff(values, prepend=0))
    return tuple(zip(changes.tolist(), values[changes].tolist()))


def _value_at(steps: Steps, offset: int) -> int:
    return next((value for at, value in reversed(steps) if at <= offset), 0)


def _subject(labels: Sequence[str], in_text: Sequence[str]) -> str:
    """Join the labels, without those that repeat another or a heading in the chunk's own text."""
    distinct = {_words(label): " ".join(label.split())[:_LONGEST_LABEL] for label in labels}
    said = {"", *map(_words, in_text)}
    kept = [label.rstrip(".:") for words, label in distinct.items() if words not in said]
    return ". ".join(kept[:2] + kept[2:][2 - _MOST_LABELS :])


def _words(label: str) -> str:
    return _NOT_WORDS.sub(" ", label).strip().casefold()
