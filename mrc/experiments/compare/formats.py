"""A comparison as text, Markdown, LaTeX, CSV or JSON. Names and settings stay text in each."""

from __future__ import annotations

import csv
import io
import json
import re
from dataclasses import asdict, fields
from itertools import groupby
from typing import Any, Iterable, Sequence

from evaluate.intervals import LEVEL
from mrc.experiments.compare import Comparison, MetricRow
from mrc.experiments.compare.tables import Table, differences, means, pivoted, printable, shown
from mrc.experiments.spreadsheet import spreadsheet_cell
from mrc.experiments.text_table import aligned, as_lines, width

FORMAT = 1

_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&~$@#!:]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|^[-+]")
_LATEX_SIGNS = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        # These would join the line break before them, or their neighbour in a ligature.
        **{sign: f"{{{sign}}}" for sign in "[*`'"},
        "-": "-{}",
        '"': r"\texttt{\char34}",
        "\\": r"\textbackslash{}",
        "^": r"\^{}",
        "~": r"\~{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def written(comparison: Comparison, format: str, table: str) -> str:
    if format == "json":
        described = {"format": FORMAT, "level": LEVEL, **asdict(comparison)}
        return json.dumps(described, ensure_ascii=False, indent=2)
    if format == "csv":
        return _as_csv(_wide_rows(comparison) if table == "means" else _long_rows(comparison))
    tables = means(comparison) if table == "means" else differences(comparison)
    notes = list(map(printable, comparison.notes))
    if format == "latex":
        return "\n\n".join(map(_as_latex, tables))
    if format == "markdown":
        parts = [*map(_as_markdown, tables), "\n".join(f"- {_markdown(note)}" for note in notes)]
    else:
        parts = [*map(_as_text, tables), "\n".join(notes)]
    return "\n\n".join(filter(None, parts))


def _as_text(table: Table) -> str:
    header = table.full_header
    return as_lines([header, *table.rows], [header[column] for column in table.figures])


def _as_markdown(table: Table) -> str:
    cells = [list(map(_markdown, row)) for row in [table.full_header, *table.rows]]
    header, *rows = aligned(cells, [cells[0][column] for column in table.figures])
    rule = [
        "-" * (width(name) - 1) + (":" if column in table.figures else "-")
        for column, name in enumerate(header)
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _markdown(text: str) -> str:
    if re.fullmatch(r"[-+][\d.]+( to [-+][\d.]+)?", text):
        return text
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", _MARKDOWN_SIGNS.sub(r"\\\g<0>", text))


def _as_latex(table: Table) -> str:
    """It needs no package, so it suits any paper's template."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    def cell(column: int, text: str) -> str:
        if column in table.figures:
            return text.replace("±", r"$\pm$").replace("-", "$-$")
        return text.translate(_LATEX_SIGNS)

    sides = "".join("r" if n in table.figures else "l" for n in range(len(table.header)))
    groups = [
        rf"\multicolumn{{{len(list(alike))}}}{{c}}{{{group.translate(_LATEX_SIGNS)}}}"
        for group, alike in groupby(table.groups)
    ]
    lines = [
        rf"\begin{{tabular}}{{{sides}}}",
        r"\hline",
        *([line(groups)] if groups else []),
        line(name.translate(_LATEX_SIGNS) for name in table.header),
        r"\hline",
        *(line(cell(*each) for each in enumerate(row)) for row in table.rows),
        r"\hline",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _long_rows(comparison: Comparison) -> list[list[Any]]:
    """A row for each score, with a column for each setting that differs."""
    rows: list[list[Any]] = [[*(each.name for each in fields(MetricRow)), *comparison.settings]]
    for row in comparison.scores:
        own = {**asdict(row), "allows_for": " and ".join(row.allows_for)}
        index = comparison.folders.index(row.folder)
        rows.append([*own.values(), *(values[index] for values in comparison.settings.values())])
    return rows


def _wide_rows(comparison: Comparison) -> list[list[Any]]:
    """The table of means, with each cell in two, so that both stay numbers."""
    (columns, by_name), parts = pivoted(comparison), ("mean", "std")
    rows: list[list[Any]] = [["model", *(" ".join([*x, part]) for x in columns for part in parts)]]
    for name, scores in by_name.items():
        rows.append([name, *(getattr(score, part, None) for score in scores for part in parts)])
    return rows


def _as_csv(rows: Sequence[Sequence[Any]]) -> str:
    def cell(value: Any) -> Any:
        is_number = value is None or type(value) in (int, float)
        return value if is_number else spreadsheet_cell(shown(value))

    text = io.StringIO()
    # All text is quoted, since some locales split cells at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(cell, row) for row in rows)
    return text.getvalue().rstrip("\n")
