"""From a path to records, and from records to examples with ids of their own."""

from __future__ import annotations

import gc
from collections import Counter
from typing import Any, Callable, Iterable, Iterator, TypeVar

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from preprocess.files.json_text import is_json, json_records
from preprocess.files.opening import DataFile, open_data
from preprocess.files.parquet import parquet_records
from preprocess.files.records import BadRecord, Record, warn_of

Example = TypeVar("Example")  # a named tuple with an `id` and a `source`


def read_examples(
    paths: Iterable[PathLike],
    encoding: str | None,
    examples_in: Callable[[DataFile], Iterable[Example]],
    noun: str,
) -> list[Example]:
    """What `examples_in` finds in each file, in order. A file in which it finds none is refused."""
    examples: list[Example] = []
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
    """Parquet's rows or JSON's values, or else what `other_text` makes of the file."""
    if file.is_parquet:
        return parquet_records(file)
    return json_records(file) if is_json(file) else other_text(file)


def one_from_each(
    records: Iterable[Record], example_of: Callable[[Any, str], Example]
) -> Iterator[Example]:
    """`example_of` takes a value and its place. Each item of a list is a record of its own."""
    for place, value in flattened(records):
        try:
            yield example_of(value, place)
        except BadRecord as error:
            raise UserError(f"{place}: {error}") from None


def with_unique_ids(examples: Iterable[Any], noun: str) -> list[Any]:
    """An example without an id gets its number from 0. Of two with one id, the second is id#2."""
    named = [each if each.id else each._replace(id=str(n)) for n, each in enumerate(examples)]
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
        named[index] = example._replace(id=new_id)
        renamed.append(f"{example.id!r} is now {new_id!r} at {example.source}")
    warn_of(f"{noun} renamed because an earlier one has their id", renamed)
    return named


def flattened(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if isinstance(record.value, list):
            yield from (Record(f"{record.place}, [{n}]", v) for n, v in enumerate(record.value))
        else:
            yield record
