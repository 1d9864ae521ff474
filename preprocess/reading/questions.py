"""Send each file to the reader of its format, and gather the questions."""

from __future__ import annotations

import gc
from contextlib import contextmanager
from typing import IO, Callable, Iterator, Sequence

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from preprocess.files.ids import with_unique_ids
from preprocess.files.json_text import is_json, json_records
from preprocess.files.parquet import is_parquet, parquet_records
from preprocess.files.streams import (
    check_encoding_name,
    open_text,
    open_unpacked,
    printable_name,
    text_head,
)
from preprocess.files.tables import table_records
from preprocess.reading.examples import Question
from preprocess.reading.records import Record, questions_in

TableReader = Callable[[IO[str], str], Iterator[Record]]  # from a file's text and its name


def read_questions(paths: Sequence[PathLike], encoding: str | None = None) -> list[Question]:
    """Read the files in order. Ids come back unique, and equal passages share one string.

    `encoding` is for those of the files that are not in UTF-8 or UTF-16.
    """
    passages: dict[str, str] = {}
    questions = []
    for path in paths:
        with open_records(path, encoding, table_records) as records:
            questions += questions_in(records, printable_name(path), passages)
    return with_unique_ids(questions)


@contextmanager
def open_records(
    path: PathLike, encoding: str | None, read_table: TableReader
) -> Iterator[Iterator[Record]]:
    """A file's JSON values or Parquet rows, or what `read_table` makes of any other text."""
    if encoding:
        check_encoding_name(encoding)
    name = printable_name(path)
    with open_unpacked(path, name) as stream, _collector_paused():
        yield _records(stream, name, encoding, read_table)


def _records(
    stream: IO[bytes], name: str, encoding: str | None, read_table: TableReader
) -> Iterator[Record]:
    if is_parquet(stream):
        yield from parquet_records(stream, name)
        return
    with open_text(stream, name, encoding) as text:
        head = text_head(text)
        if not head:
            raise UserError(f"{name}: the file is empty")
        yield from json_records(text, name) if is_json(head) else read_table(text, name)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsed data has no cycles, and Python would search it for them over and over as it grows."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
