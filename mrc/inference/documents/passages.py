"""The text that is read from a document, with its headings and pages."""

from __future__ import annotations

from typing import NamedTuple, Sequence


class Heading(NamedTuple):
    start: int
    end: int
    level: int  # from 1, the outermost


class Passage(NamedTuple):
    """A file's whole text, or one record's.

    `pages` has the offset at which each page begins, with its number. `origins` pairs offsets in
    `text` with those in the file, wherever markup was removed between them.
    """

    text: str
    record: str | None = None  # its place in a data file
    title: str = ""
    headings: Sequence[Heading] = ()
    pages: Sequence[tuple[int, int]] = ()
    origins: Sequence[tuple[int, int]] = ()
    is_extracted: bool = False  # the file has no text of its own for offsets to count in


class Content(NamedTuple):
    passages: Sequence[Passage]
    omissions: Sequence[str] = ()  # a cause for each part of the file that was not read


class TextBuilder:
    """Joins a document's paragraphs, list items and table rows into one text."""

    CELL_GAP = "; "

    def __init__(self) -> None:
        self.length = 0
        self._parts: list[str] = []
        self._headings: list[Heading] = []

    def add(self, text: str, gap: str = "\n\n", level: int = 0) -> int:
        """Append the text after the gap, as a heading if it has a level. Return its offset."""
        if not text:
            return self.length
        gap = gap if self.length else ""
        start = self.length + len(gap)
        self._parts += [gap, text]
        self.length = start + len(text)
        if level:
            self.mark_heading(start, level)
        return start

    def mark_heading(self, start: int, level: int) -> None:
        """Mark all that was added from `start` on as a heading."""
        if start < self.length:
            self._headings.append(Heading(start, self.length, level))

    def passage(self, title: str) -> Passage:
        return Passage("".join(self._parts), None, title, self._headings, is_extracted=True)


def as_superscript(text: str, after: str) -> str:
    """Mark a raised number that follows another, so that 10^6 does not become 106."""
    runs_on = after.rstrip(".,")[-1:].isdigit() and not (text[:1].isalpha() or text[:1] == "[")
    return f"^{text}" if runs_on else text
