"""Line a table's cells up for a terminal, where a Chinese character is two columns wide."""

from __future__ import annotations

import unicodedata
from typing import Container, Sequence

Cells = Sequence[Sequence[str]]


def as_lines(table: Cells, on_right: Container[str]) -> str:
    return "\n".join("  ".join(row).rstrip() for row in aligned(table, on_right))


def aligned(table: Cells, on_right: Container[str]) -> list[list[str]]:
    """The first row is the header. Columns whose name is in `on_right` are flush right."""
    columns = []
    for column in zip(*table):
        widest, right = max(map(width, column)), column[0] in on_right
        gaps = [" " * (widest - width(cell)) for cell in column]
        columns.append([gap + cell if right else cell + gap for cell, gap in zip(column, gaps)])
    return [list(row) for row in zip(*columns)]


def width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)
