"""Write a comparison as text, Markdown, LaTeX, CSV or JSON, escaping names and settings."""

from __future__ import annotations

import csv
import io
import json
import re
from dataclasses import asdict, fields
from itertools import groupby
from typing import Iterable, NamedTuple, Sequence

from evaluate.intervals import LEVEL
from mrc.experiments.cells import aligned, as_lines, spreadsheet_cell, width
from mrc.experiments.compare import Comparison, MetricRow
from mrc_base import __version__

_FIGURES = ("seeds", "mean", "std", "difference", f"{LEVEL:.0%} interval")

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


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    figures: range = range(0)  # the columns that hold numbers, which stand on the right
    groups: Sequence[str] = ()  # for each column, a heading that it shares with its neighbours

    @property
    def full_header(self) -> list[str]:
        groups = self.groups or [""] * len(self.header)
        return [f"{group} {name}".strip() for group, name in zip(groups, self.header)]


def _tables_of_differences(comparison: Comparison) -> list[Table]:
    """Tabulate each run against its baseline, and then the settings that differ."""
    scorers = ", ".join(dict.fromkeys(filter(None, comparison.scorers)))
    header = [f"score ({scorers})" if scorers else "score", "run", *_FIGURES, "verdict"]
    several = len({row.data for row in comparison.scores}) > 1
    rows = [_cells(row, several) for row in comparison.scores]
    names = [
        name if comparison.runs.count(name) == 1 else f"{name} ({folder})"
        for name, folder in zip(comparison.runs, comparison.folders)
    ]
    settings = Table(
        ["setting", *map(_printable, names)],
        [list(map(_as_cell, [name, *values])) for name, values in comparison.settings.items()],
    )
    return [
        Table(header, rows, range(2, 2 + len(_FIGURES))),
        *([settings] if settings.rows else []),
    ]


def _table_of_means(comparison: Comparison) -> list[Table]:
    """Tabulate a row for each name, and a column for each data set, split and metric."""
    columns, by_name = _pivot(comparison)
    rows = [[_printable(name), *map(_mean_and_std, scores)] for name, scores in by_name.items()]
    groups = ["", *(_printable(group) for group, _ in columns)]
    return [Table(["model", *(name for _, name in columns)], rows, range(1, len(groups)), groups)]


def _pivot(
    comparison: Comparison,
) -> tuple[list[tuple[str, str]], dict[str, list[MetricRow | None]]]:
    """Return the columns, each as its group and its metric, and every name's scores in them."""
    found = {((f"{x.data} {x.split}", x.heading), x.run): x for x in comparison.scores}
    columns = list(dict.fromkeys(column for column, _ in found))
    return columns, {name: [found.get((x, name)) for x in columns] for name in comparison.runs}


def _as_cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_cell, value)) or "none"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return _printable(str(value))


def _printable(text: str) -> str:
    """Escape line breaks, which would split a row, and codes that a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _cells(row: MetricRow, with_data: bool) -> list[str]:
    partial = f" ({row.allows_for[0]} only)" if len(row.allows_for) == 1 else ""
    return [
        _printable(f"{row.data} " * with_data + f"{row.split} {row.heading}"),
        _printable(row.run),
        str(row.seeds),
        f"{row.mean:.2f}",
        "" if row.std is None else f"{row.std:.2f}",
        "" if row.difference is None else f"{row.difference:+.2f}",
        "" if row.low is None else f"{row.low:+.2f} to {row.high:+.2f}",
        row.verdict + partial,
    ]


def _mean_and_std(row: MetricRow | None) -> str:
    if row is None:
        return ""
    return f"{row.mean:.2f}" if row.std is None else f"{row.mean:.2f} ± {row.std:.2f}"


def written(comparison: Comparison, format: str, table: str) -> str:
    if format == "json":
        described = {"format": FORMAT, "version": __version__, "level": LEVEL, **asdict(comparison)}
        return json.dumps(described, ensure_ascii=False, indent=2)
    if format == "csv":
        return _as_csv(_wide_rows(comparison) if table == "means" else _long_rows(comparison))
    tables = _table_of_means(comparison) if table == "means" else _tables_of_differences(comparison)
    notes = list(map(_printable, comparison.notes))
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
    """Write a tabular that needs no package, so that it suits any paper's template."""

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


def _long_rows(comparison: Comparison) -> list[list[object]]:
    """Make a row for each score, with a column for each setting that differs."""
    rows: list[list[object]] = [[*(each.name for each in fields(MetricRow)), *comparison.settings]]
    for row in comparison.scores:
        own = {**asdict(row), "allows_for": " and ".join(row.allows_for)}
        index = comparison.folders.index(row.folder)
        rows.append([*own.values(), *(values[index] for values in comparison.settings.values())])
    return rows


def _wide_rows(comparison: Comparison) -> list[list[object]]:
    """Make the table of means with mean and deviation apart, so that both stay numbers."""
    (columns, by_name), parts = _pivot(comparison), ("mean", "std")
    rows: list[list[object]] = [
        ["model", *(" ".join([*x, part]) for x in columns for part in parts)]
    ]
    for name, scores in by_name.items():
        rows.append([name, *(getattr(score, part, None) for score in scores for part in parts)])
    return rows


def _as_csv(rows: Sequence[Sequence[object]]) -> str:
    def cell(value: object) -> object:
        is_number = value is None or type(value) in (int, float)
        return value if is_number else spreadsheet_cell(_as_cell(value))

    text = io.StringIO()
    # All text is quoted, since some locales split cells at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(cell, row) for row in rows)
    return text.getvalue().rstrip("\n")
