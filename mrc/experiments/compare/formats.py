"""A comparison as text, Markdown, CSV or JSON. Names and settings stay text in each."""

from __future__ import annotations

import csv
import io
import json
import re
from dataclasses import asdict, fields
from typing import Any, Callable

from evaluate.intervals import LEVEL
from mrc.experiments.compare import Comparison, MetricRow
from mrc.experiments.text_table import aligned, as_lines, width

FORMAT = 1

_FIGURES = ("seeds", "mean", "std", "difference", f"{LEVEL:.0%} interval")
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&~$@#!:]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|^[-+]")
# What a spreadsheet would take for a formula, a number or a date.
_NOT_TEXT = re.compile(r"\s*[-=+@－＝＋＠]|[\d.][\d.,:/eE%+-]*$")


def as_text(comparison: Comparison) -> str:
    tables = [as_lines(table, _FIGURES) for table in _tables(comparison)]
    notes = "\n".join(map(_printable, comparison.notes))
    return "\n\n".join(filter(None, [*tables, notes]))


def as_markdown(comparison: Comparison) -> str:
    parts = []
    for table in _tables(comparison):
        header, *rows = aligned([[_markdown(cell) for cell in row] for row in table], _FIGURES)
        rule = [
            "-" * (width(name) - 1) + (":" if name.strip() in _FIGURES else "-") for name in header
        ]
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]))
    notes = "\n".join(f"- {_markdown(_printable(note))}" for note in comparison.notes)
    return "\n\n".join(filter(None, [*parts, notes]))


def as_csv(comparison: Comparison) -> str:
    """One table, with a column for each setting that differs. It has no place for the notes."""
    rows: list[list[Any]] = [[*(each.name for each in fields(MetricRow)), *comparison.settings]]
    for row in comparison.scores:
        own = {**asdict(row), "allows_for": " and ".join(row.allows_for)}
        index = comparison.runs.index(row.run)
        rows.append([*own.values(), *(values[index] for values in comparison.settings.values())])
    text = io.StringIO()
    # All text is quoted, since some locales split cells at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_spreadsheet_cell, row) for row in rows)
    return text.getvalue().rstrip("\n")


def as_json(comparison: Comparison) -> str:
    described = {"format": FORMAT, "level": LEVEL, **asdict(comparison)}
    return json.dumps(described, ensure_ascii=False, indent=2)


WRITERS: dict[str, Callable[[Comparison], str]] = {
    "text": as_text,
    "markdown": as_markdown,
    "csv": as_csv,
    "json": as_json,
}


def _tables(comparison: Comparison) -> list[list[list[str]]]:
    scorers = ", ".join(dict.fromkeys(filter(None, comparison.scorers)))
    heading = f"score ({scorers})" if scorers else "score"
    scores = [[heading, "run", *_FIGURES, "verdict"], *map(_cells, comparison.scores)]
    settings = [["setting", *map(_printable, comparison.runs)]]
    settings += [list(map(_shown, [name, *values])) for name, values in comparison.settings.items()]
    return [scores, settings] if comparison.settings else [scores]


def _cells(row: MetricRow) -> list[str]:
    partial = f" ({row.allows_for[0]} only)" if len(row.allows_for) == 1 else ""
    return [
        f"{row.split} {row.metric.upper()}",
        _printable(row.run),
        str(row.seeds),
        f"{row.mean:.2f}",
        "" if row.std is None else f"{row.std:.2f}",
        "" if row.difference is None else f"{row.difference:+.2f}",
        "" if row.low is None else f"{row.low:+.2f} to {row.high:+.2f}",
        row.verdict + partial,
    ]


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value)) or "none"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return _printable(str(value))


def _printable(text: str) -> str:
    """Line breaks would split a row, and a terminal would obey escape codes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _markdown(text: str) -> str:
    if re.fullmatch(r"[-+][\d.]+( to [-+][\d.]+)?", text):
        return text
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", _MARKDOWN_SIGNS.sub(r"\\\g<0>", text))


def _spreadsheet_cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = _shown(value)
    return f"'{text}" if _NOT_TEXT.match(text) else text
