"""Find a question's options in a record: in a series of columns, or in one that lists them."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple, Sequence

from preprocess.files import limits
from preprocess.files.records import (
    BadRecord,
    Fields,
    as_spelling,
    normalize_name,
    structure_in,
    without_surrogates,
    wrong_type,
)

_COLUMN = re.compile(r"(option|choice|answer|ending|opt|op|sol|选项|選項|)([a-z]|[0-9]{1,3})")
_NUMBERS = re.compile(r"\[[-\d.,\s]+\]")  # a cell that lists numbers, with or without commas


class Option(NamedTuple):
    text: str
    place: int  # among all that the record lists, blank ones too
    names: tuple[str, ...] = ()  # what the file itself calls it


@lru_cache(maxsize=256)
def option_columns(names: tuple[str, ...]) -> tuple[str, ...]:
    """Find the longest series of names such as A, B, C or option1, option2, in their order."""
    series: dict[tuple[str, bool], dict[int, str]] = defaultdict(dict)
    for name in names:
        found = _COLUMN.fullmatch(normalize_name(name))
        if found:
            stem, mark = found.groups()
            number = int(mark) if mark.isdigit() else ascii_lowercase.index(mark)
            series[stem, mark.isdigit()][number] = name
    runs: list[tuple[str, ...]] = [()]
    for (_, is_numbered), columns in series.items():
        first = end = int(is_numbered and 0 not in columns)
        while end in columns:
            end += 1
        runs.append(tuple(columns[number] for number in range(first, end)))
    longest = max(runs, key=len)
    return longest if len(longest) > 1 else ()


def are_of_one_series(name: str, other: str) -> bool:
    first, second = (_COLUMN.fullmatch(normalize_name(each)) for each in (name, other))
    return bool(first and second and first[1] == second[1])


def options_in(fields: Fields, columns: Sequence[str]) -> list[Option]:
    """Read the options from several columns, or from one that lists them. Skip blank ones."""
    if len(columns) == 1:
        listed = _listed(structure_in(fields[columns[0]]), columns[0])
    else:
        listed = list(zip(map(fields.get, columns), _names_of(tuple(columns))))
    every = (Option(spelling(x, "an option"), n, names) for n, (x, names) in enumerate(listed))
    options = [each for each in every if each.text.strip()]
    if not 2 <= len(options) <= limits.MAX_OPTIONS:
        raise BadRecord(f"has {len(options):,} option(s), and must have 2 to {limits.MAX_OPTIONS}")
    return options


def spelling(value: object, field: str) -> str:
    """Convert an option or an answer to text. It may be a number, or true or false."""
    return without_surrogates(str(value) if type(value) is bool else as_spelling(value, field))


@lru_cache(maxsize=256)
def _names_of(columns: tuple[str, ...]) -> list[tuple[str, ...]]:
    """List the names by which an answer may point at each column.

    A column's number is one only if they count from 0. Columns that count from 1 often go with
    answers that count from 0, but not the reverse.
    """
    marks = [_COLUMN.fullmatch(normalize_name(name)) for name in columns]
    if all(mark and mark[2] == str(n) for n, mark in enumerate(marks)):
        return [(name, str(n)) for n, name in enumerate(columns)]
    return [() if name.isdigit() else (name,) for name in columns]


def _listed(value: object, field: str) -> list[tuple[object, tuple[str, ...]]]:
    """Read a list of texts or of objects, ARC's two lists, or an object from names to texts."""
    if isinstance(value, str) and _NUMBERS.fullmatch(value.strip()):
        value = value.strip()[1:-1].replace(",", " ").split()
    if isinstance(value, dict) and isinstance(value.get("text"), list):
        names = value.get("label")
        if isinstance(names, list) and len(names) == len(value["text"]):
            return [(text, (str(name),)) for text, name in zip(value["text"], names)]
        value = value["text"]
    if isinstance(value, dict):
        return [(text, (name,)) for name, text in value.items()]
    if not isinstance(value, list):
        raise wrong_type(repr(field), 'a list, such as ["red", "green"]', value)
    return [
        (each["text"], tuple(str(each[key]) for key in ("label", "id") if key in each))
        if isinstance(each, dict) and "text" in each
        else (each, ())
        for each in value
    ]
