"""Format the cells of a table for a terminal or for a CSV file."""

from __future__ import annotations

import re
import unicodedata
from typing import Container, Sequence

Cells = Sequence[Sequence[str]]

# What a spreadsheet would take for a formula, a number or a date.
_NOT_TEXT = re.compile(r"\s*[-=+@－＝＋＠]|[\d.][\d.,:/eE%+-]*$")


def as_lines(table: Cells, on_right: Container[str]) -> str:
    return "\n".join("  ".join(row).rstrip() for row in aligned(table, on_right))


def aligned(table: Cells, on_right: Container[str]) -> list[list[str]]:
    """Pad the cells. Columns whose header, in the first row, is in `on_right` align right."""
    columns = []
    for column in zip(*table):
        widest, right = max(map(width, column)), column[0] in on_right
        gaps = [" " * (widest - width(cell)) for cell in column]
        columns.append([gap + cell if right else cell + gap for cell, gap in zip(column, gaps)])
    return [list(row) for row in zip(*columns)]


def width(text: str) -> int:
    """Count terminal columns: a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def spreadsheet_cell(text: str) -> str:
    """Escape a user's text so that a spreadsheet takes it for text and nothing else."""
    return f"'{text}" if _NOT_TEXT.match(text) else text
