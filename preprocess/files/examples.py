"""Read files as records, and turn records into examples with unique ids."""

from __future__ import annotations

import gc
from collections import Counter
from typing import Any, Callable, Iterable, Iterator, TypeVar, cast

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from preprocess.files.json_text import is_json, json_records
from preprocess.files.opening import DataFile, open_data
from preprocess.files.records import BadRecord, Identified, Record, warn_of
from preprocess.files.tables import parquet_records

T = TypeVar("T")
Example = TypeVar("Example", bound=Identified)


def read_examples(
    paths: Iterable[PathLike],
    encoding: str | None,
    examples_in: Callable[[DataFile], Iterable[T]],
    noun: str,
) -> list[T]:
    """Collect what `examples_in` finds in each file, and refuse a file that has none."""
    examples: list[T] = []
    was_collecting = gc.isenabled()
    gc.disable()  # parsed data has no cycles, and would be searched for them over and over
    try:
        for path in paths:
            with open_data(path, encoding) as file:
                found = list(examples_in(file))
            if not found:
                raise UserError(f"{file.name}: holds no {noun}")
            examples += found
    finally:
        if was_collecting:
            gc.enable()
    return examples


def records_in(
    file: DataFile, other_text: Callable[[DataFile], Iterator[Record]]
) -> Iterator[Record]:
    """Read Parquet's rows or JSON's values. Other files go to `other_text`."""
    if file.is_parquet:
        return parquet_records(file)
    return json_records(file) if is_json(file) else other_text(file)


def one_from_each(records: Iterable[Record], example_of: Callable[[object, str], T]) -> Iterator[T]:
    """Call `example_of` with each value and its place. A list's items are separate records."""
    for place, value in flattened(records):
        try:
            yield example_of(value, place)
        except BadRecord as error:
            raise UserError(f"{place}: {error}") from None


def with_unique_ids(examples: Iterable[Example], noun: str) -> list[Example]:
    """Number the examples that have no id from 0, and rename a repeated id to id#2."""
    named = [each if each.id else _with_id(each, str(n)) for n, each in enumerate(examples)]
    given = {example.id for example in named}
    copies: Counter[str] = Counter()
    renamed = []
    for index, example in enumerate(named):
        copies[example.id] += 1
        if copies[example.id] == 1:
            continue
        while f"{example.id}#{copies[example.id]}" in given:
            copies[example.id] += 1
        new_id = f"{example.id}#{copies[example.id]}"
        named[index] = _with_id(example, new_id)
        renamed.append(f"{example.id!r} is now {new_id!r} at {example.source}")
    warn_of(f"{noun} renamed because an earlier one has their id", renamed)
    return named


def _with_id(example: Example, new_id: str) -> Example:
    return cast(Any, example)._replace(id=new_id)  # `Identified` has no `_replace`


def flattened(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if isinstance(record.value, list):
            yield from (Record(f"{record.place}, [{n}]", v) for n, v in enumerate(record.value))
        else:
            yield record
