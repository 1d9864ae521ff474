"""A comparison laid out in cells of text, for any format to print."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from evaluate.intervals import LEVEL
from mrc.experiments.compare import Comparison, MetricRow

_FIGURES = ("seeds", "mean", "std", "difference", f"{LEVEL:.0%} interval")


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    figures: range = range(0)  # the columns that hold numbers, which stand on the right
    groups: Sequence[str] = ()  # for each column, a heading that it shares with its neighbours

    @property
    def full_header(self) -> list[str]:
        groups = self.groups or [""] * len(self.header)
        return [f"{group} {name}".strip() for group, name in zip(groups, self.header)]


def differences(comparison: Comparison) -> list[Table]:
    """Each run against its baseline, and then the settings that differ."""
    scorers = ", ".join(dict.fromkeys(filter(None, comparison.scorers)))
    header = [f"score ({scorers})" if scorers else "score", "run", *_FIGURES, "verdict"]
    several = len({row.data for row in comparison.scores}) > 1
    rows = [_cells(row, several) for row in comparison.scores]
    names = [
        name if comparison.runs.count(name) == 1 else f"{name} ({folder})"
        for name, folder in zip(comparison.runs, comparison.folders)
    ]
    settings = Table(
        ["setting", *map(printable, names)],
        [list(map(shown, [name, *values])) for name, values in comparison.settings.items()],
    )
    return [
        Table(header, rows, range(2, 2 + len(_FIGURES))),
        *([settings] if settings.rows else []),
    ]


def means(comparison: Comparison) -> list[Table]:
    """A row for each name, and a column for each data set, split and metric."""
    columns, by_name = pivoted(comparison)
    rows = [[printable(name), *map(_mean_and_std, scores)] for name, scores in by_name.items()]
    groups = ["", *(printable(group) for group, _ in columns)]
    return [Table(["model", *(name for _, name in columns)], rows, range(1, len(groups)), groups)]


def pivoted(
    comparison: Comparison,
) -> tuple[list[tuple[str, str]], dict[str, list[MetricRow | None]]]:
    """The columns, each as its group and its metric, and every name's scores in them."""
    found = {((f"{x.data} {x.split}", x.heading), x.run): x for x in comparison.scores}
    columns = list(dict.fromkeys(column for column, _ in found))
    return columns, {name: [found.get((x, name)) for x in columns] for name in comparison.runs}


def shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(shown, value)) or "none"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return printable(str(value))


def printable(text: str) -> str:
    """Line breaks would split a row, and a terminal would obey escape codes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _cells(row: MetricRow, with_data: bool) -> list[str]:
    partial = f" ({row.allows_for[0]} only)" if len(row.allows_for) == 1 else ""
    return [
        printable(f"{row.data} " * with_data + f"{row.split} {row.heading}"),
        printable(row.run),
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
