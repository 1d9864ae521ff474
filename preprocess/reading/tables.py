"""Questions in CSV and TSV, one a row."""

from __future__ import annotations

import csv
from typing import Iterator

from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.files.annotations import BOOKKEEPING
from preprocess.files.opening import BYTE_ORDER_MARK, DataFile
from preprocess.files.records import BadRecord, Record
from preprocess.files.spans import has_spans
from preprocess.files.tables import Table, find_table
from preprocess.reading.fields import (
    UNNAMED,
    Columns,
    QuestionKeys,
    keys_among,
    missing_text,
    substitutes,
)


def is_header(names: tuple[str, ...], columns: Columns = UNNAMED) -> bool:
    keys = keys_among(names, columns)
    return bool(keys.context and keys.question)


def table_records(columns: Columns, file: DataFile) -> Iterator[Record]:
    table = find_table(file, lambda names: is_header(names, columns))
    if not table:
        raise _no_header(file, columns)
    return _records(table, columns, needs_passages=True)


def records_of_bare_questions(columns: Columns, file: DataFile) -> Iterator[Record]:
    """Without passages, a table needs only its questions, and a list of them needs no header."""
    table = find_table(file, lambda names: keys_among(names, columns).question)
    if table and (len(table.names) > 1 or table.widths(csv.QUOTE_MINIMAL) == {1}):
        return _records(table, columns, needs_passages=False)
    lines = [(n, line.lstrip(BYTE_ORDER_MARK).strip()) for n, line in enumerate(file.text(), 1)]
    lines = [(n, line) for n, line in lines[table.header_line if table else 0 :] if line]
    if not table and 2 * sum(line.endswith(("?", "？", "؟")) for _, line in lines) < len(lines):
        raise UserError(
            f"{file.name}: has no column named 'question', and most of its lines do not end with "
            "a question mark. Put a header row above them, such as: question,answer"
        )
    return (Record(f"{file.name}, line {n}", {"question": line}) for n, line in lines)


def _records(table: Table, columns: Columns, needs_passages: bool) -> Iterator[Record]:
    keys = keys_among(table.names, columns)
    table.refuse_twins_of(keys)
    try:
        for substitute in substitutes(table.names, columns):
            log.warning(f"{table.place}: the header has {substitute}")
    except BadRecord as error:
        raise UserError(f"{table.place}: the header {error}") from None
    required = {"context": keys.context} if needs_passages else {}
    required["question"] = keys.question
    others = [name for name in table.names if name and name not in keys]
    marked: set[str] = set()
    for place, row in table.records(_quoting(table)):
        for field, key in required.items():
            if not (row[key] or "").strip():
                raise UserError(
                    f"{place}: has no {field!r}: its cell under {key!r} is empty. If the sheet has "
                    "merged cells, only their first row is saved with the text. Unmerge them, and "
                    "fill in every row."
                )
        marks = {name: row[name] for name in others if name in BOOKKEEPING or has_spans(row[name])}
        marked.update(marks)
        yield Record(place, {**marks, **_fields(row, keys, columns)})
    unused = ", ".join(repr(name) for name in others if name not in marked)
    if unused and (keys.answers or marked - BOOKKEEPING):
        log.info(f"{table.place}: columns not used: {unused}")
    elif unused:
        log.warning(
            f"{table.place}: no column is named {columns.answers or 'answer'!r} or holds spans, so "
            f"we find no labels. Not used: {unused}. Name one with --label_column."
        )


def _fields(row: dict[str, str], keys: QuestionKeys, columns: Columns) -> dict[str, str]:
    """The cells under the names that are looked for first. Of blank ones, only an answer counts."""
    return {
        getattr(columns, field, None) or field: row[key]
        for field, key in zip(keys._fields, keys)
        if key and row[key] is not None and (field == "answers" or row[key].strip())
    }


def _no_header(file: DataFile, columns: Columns) -> UserError:
    def is_near_miss(names: tuple[str, ...]) -> bool:
        keys = keys_among(names, columns)
        return len(names) > 1 and bool(keys.context or keys.question)

    table = find_table(file, is_near_miss)
    if table:
        absent = "question" if keys_among(table.names, columns).context else "context"
        return UserError(f"{table.place}: the header {missing_text(absent, table.names, columns)}")
    return UserError(
        f"{file.name}, line 1: {file.head()[:30]!r} opens neither JSON (which starts with {{ or [) "
        "nor a table with a header row such as: context,question,answer. Name other columns with "
        "--text_columns PASSAGE QUESTION and --label_column ANSWER."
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
