"""Questions in CSV and TSV, one a row."""

from __future__ import annotations

import csv
from typing import Iterator

from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.files.annotations import BOOKKEEPING
from preprocess.files.opening import BYTE_ORDER_MARK, DataFile
from preprocess.files.records import Record, missing
from preprocess.files.spans import has_spans
from preprocess.files.tables import Table, find_table
from preprocess.reading.fields import QuestionKeys, keys_among


def is_header(names: tuple[str, ...]) -> bool:
    keys = keys_among(names)
    return bool(keys.context and keys.question)


def table_records(file: DataFile) -> Iterator[Record]:
    table = find_table(file, is_header)
    if not table:
        raise _no_header(file)
    return _records(table)


def records_of_bare_questions(file: DataFile) -> Iterator[Record]:
    """Without passages, a table needs only its questions, and a list of them needs no header."""
    table = find_table(file, lambda names: keys_among(names).question)
    if table and (len(table.names) > 1 or table.widths(csv.QUOTE_MINIMAL) == {1}):
        return _records(table)
    lines = [(n, line.lstrip(BYTE_ORDER_MARK).strip()) for n, line in enumerate(file.text(), 1)]
    lines = [(n, line) for n, line in lines[table.header_line if table else 0 :] if line]
    if not table and 2 * sum(line.endswith(("?", "？", "؟")) for _, line in lines) < len(lines):
        raise UserError(
            f"{file.name}: has no column named 'question', and most of its lines do not end with "
            "a question mark. Put a header row above them, such as: question,answer"
        )
    return (Record(f"{file.name}, line {n}", {"question": line}) for n, line in lines)


def _records(table: Table) -> Iterator[Record]:
    keys = keys_among(table.names)
    table.refuse_twins_of(keys)
    others = [name for name in table.names if name and name not in keys]
    marked: set[str] = set()
    for place, row in table.records(_quoting(table)):
        marks = {name: row[name] for name in others if name in BOOKKEEPING or has_spans(row[name])}
        marked.update(marks)
        yield Record(place, {**marks, **_fields(row, keys)})
    unused = ", ".join(repr(name) for name in others if name not in marked)
    if unused and (keys.answers or marked - BOOKKEEPING):
        log.info(f"{table.place}: columns not used: {unused}")
    elif unused:
        log.warning(
            f"{table.place}: no column is named 'answer' or holds spans, so we find no labels. "
            f"Not used: {unused}"
        )


def _fields(row: dict[str, str], keys: QuestionKeys) -> dict[str, str]:
    """A blank cell is a missing value, except that a blank answer means "no answer"."""
    cells = {
        field: row[key] for field, key in zip(keys._fields, keys) if key and row[key] is not None
    }
    return {field: cell for field, cell in cells.items() if field == "answers" or cell.strip()}


def _no_header(file: DataFile) -> UserError:
    def is_near_miss(names: tuple[str, ...]) -> bool:
        keys = keys_among(names)
        return len(names) > 1 and bool(keys.context or keys.question)

    table = find_table(file, is_near_miss)
    if table:
        absent = "question" if keys_among(table.names).context else "context"
        return UserError(f"{table.place}: the header {missing(absent, table.names)}")
    return UserError(
        f"{file.name}, line 1: {file.head()[:30]!r} opens neither JSON (which starts with {{ or [) "
        "nor a table with a header row such as: context,question,answer"
    )


def _quoting(table: Table) -> int:
    """Much TSV is joined with no quoting at all, and a cell may still begin with a quotation."""
    if table.separator != "\t" or table.widths(csv.QUOTE_MINIMAL) is not None:
        return csv.QUOTE_MINIMAL
    if table.widths(csv.QUOTE_NONE) != {len(table.names)}:
        return csv.QUOTE_MINIMAL  # broken either way; this way the message names the quote
    log.warning(
        f"{table.file.name}: its double quotes do not enclose cells, so they are read as text"
    )
    return csv.QUOTE_NONE
