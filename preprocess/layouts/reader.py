"""Send each file to the reader of its format, and gather the questions."""

from __future__ import annotations

import gc
import os
from contextlib import contextmanager
from typing import IO, Iterator, Sequence

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from preprocess.examples import Question
from preprocess.layouts.ids import with_unique_ids
from preprocess.layouts.json_text import is_json, json_records
from preprocess.layouts.parquet import is_parquet, parquet_records
from preprocess.layouts.records import Record, questions_in
from preprocess.layouts.streams import check_encoding_name, open_text, open_unpacked, text_head
from preprocess.layouts.tables import table_records


def read_questions(paths: Sequence[PathLike], encoding: str | None = None) -> list[Question]:
    """Read the files in order. Ids come back unique, and equal passages share one string.

    `encoding` is for those of the files that are not in UTF-8 or UTF-16.
    """
    if encoding:
        check_encoding_name(encoding)
    passages: dict[str, str] = {}
    questions = []
    for path in paths:
        # A name that is not valid in the locale must still print, and be stored in reports.
        name = os.fspath(path).encode("utf-8", "backslashreplace").decode("utf-8")
        with open_unpacked(path, name) as stream, _collector_paused():
            questions += questions_in(_records(stream, name, encoding), name, passages)
    return with_unique_ids(questions)


def _records(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[Record]:
    if is_parquet(stream):
        yield from parquet_records(stream, name)
        return
    with open_text(stream, name, encoding) as text:
        head = text_head(text)
        if not head:
            raise UserError(f"{name}: the file is empty")
        yield from json_records(text, name) if is_json(head) else table_records(text, name)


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
