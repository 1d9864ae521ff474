"""Find a question's fields by name, in JSON records and in the rows of CSV and TSV."""

from __future__ import annotations

import csv
import re
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from itertools import count, takewhile
from typing import Iterator, NamedTuple, Sequence

from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.files.annotations import BOOKKEEPING, has_spans
from preprocess.files.opening import BYTE_ORDER_MARK, DataFile
from preprocess.files.records import (
    BadRecord,
    Record,
    as_spelling,
    missing,
    normalize_name,
    wrong_type,
)
from preprocess.files.tables import Table, find_table


class Columns(NamedTuple):
    """The column names that the user gave, which take precedence over the usual ones."""

    context: str | None = None
    question: str | None = None
    answers: str | None = None


UNNAMED = Columns()


class QuestionKeys(NamedTuple):
    """A record's key for each field, or None where it has none."""

    id: str | None
    context: str | None
    question: str | None
    answers: str | None
    answer_start: str | None
    is_impossible: str | None


# Where a record has several of a field's names, the earliest counts.
_SYNONYMS = {
    "id": "qid id question_id query_id qas_id 编号 編號",  # MRQA has both, and is scored by qid
    "context": "context context_text passage passage_text paragraph document story text 文章 段落",
    "question": "question question_text query query_text 问题 問題",
    "answers": "answers answer answer_text answers.text gold_answer 答案",
    "answer_start": "answer_start answers.answer_start answer_starts start start_char",
    "is_impossible": "is_impossible impossible unanswerable",
}
_FLAGS = {"context": "--text_columns", "question": "--text_columns", "answers": "--label_column"}
_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}
_NO_NUMBER = {"", "nan", "na", "n/a", "<na>", "null", "none"}
# Spreadsheets write 12 as 12.0, 12,00 or 1.2E+01, but 1.000 may be one or a thousand.
_THOUSANDS = re.compile(r"[.,]\d{3}$")


def named_columns(text_columns: Sequence[str], label_column: str | None) -> Columns:
    """Read the flags as passage then question, unless a usual name shows the reverse."""
    if len(text_columns) > 2:
        raise UserError(
            "--text_columns takes the passage's column and then the question's, "
            f"not {len(text_columns)} columns"
        )
    context, question = [*text_columns, "", ""][:2]
    usual = keys_among((context, question))
    if usual.question == context or normalize_name(question) in ("context", "passage"):
        context, question = question, context
    columns = Columns(context or None, question or None, label_column)
    named = [name for name in columns if name]
    if len(set(named)) < len(named):
        raise UserError(
            "--text_columns and --label_column name one column twice. The passage, the question "
            "and the answer each need their own."
        )
    return columns


@lru_cache(maxsize=256)
def keys_among(names: tuple[str, ...], columns: Columns = UNNAMED) -> QuestionKeys:
    named = _named_among(names, columns)
    by_normalized = {normalize_name(name): name for name in names if name not in named.values()}

    def first_of(synonyms: str) -> str | None:
        return next(
            filter(None, (by_normalized.get(normalize_name(word)) for word in synonyms.split())),
            None,
        )

    keys = QuestionKeys(**{x: named.get(x) or first_of(words) for x, words in _SYNONYMS.items()})
    # Flattened SQuAD keeps the answer's own two keys, text and answer_start, beside the context.
    text = first_of("text")
    if keys.answer_start and not keys.answers and text != keys.context:
        return keys._replace(answers=text)
    return keys


@lru_cache(maxsize=256)
def further_answers(names: tuple[str, ...], first: str | None) -> tuple[str, ...]:
    """Find "answer 2", "answer 3" and so on after "answer". With an "answer 1" they are options."""
    stem, known = normalize_name(first or ""), {normalize_name(name): name for name in names}
    if not stem or f"{stem}1" in known:
        return ()
    numbered = takewhile(known.__contains__, (f"{stem}{number}" for number in count(2)))
    return tuple(known[name] for name in numbered)


@lru_cache(maxsize=256)
def substitutes(names: tuple[str, ...], columns: Columns) -> tuple[str, ...]:
    """Describe each usual name that is read in place of a named one. A likely typo is refused.

    A model remembers its columns, and one run may mix a user's table with a published file.
    """
    keys, named = keys_among(names, columns), _named_among(names, columns)
    found = []
    for field, name in zip(columns._fields, columns):
        usual = getattr(keys, field)
        if name and usual and field not in named:
            for close in get_close_matches(name, [x for x in names if x not in keys], 1, 0.8):
                raise BadRecord(f"has no {name!r}, which {_FLAGS[field]} names. Is it {close!r}?")
            found.append(f"no {name!r}, which {_FLAGS[field]} names, so {usual!r} is read")
    return tuple(found)


def missing_text(field: str, names: Sequence[str], columns: Columns) -> str:
    """Describe a record that lacks its passage or its question."""
    return (
        f"{missing(getattr(columns, field) or field, names)}. Name other columns with "
        "--text_columns PASSAGE QUESTION and --label_column ANSWER."
    )


def _named_among(names: tuple[str, ...], columns: Columns) -> dict[str, str]:
    """Map each field that the user named to the record's own spelling of its key."""
    known = {**{normalize_name(name): name for name in names}, **{name: name for name in names}}
    asked = {field: name for field, name in zip(columns._fields, columns) if name}
    found = {
        x: known.get(name) or known.get(normalize_name(name) or name) for x, name in asked.items()
    }
    return {field: name for field, name in found.items() if name}


def as_offset(value: object) -> int | None:
    offset = value if type(value) is int else _whole_number(value)
    return offset if offset is not None and offset >= 0 else None


def as_flag(value: object, field: str) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    spelling = as_spelling(value, field).strip().lower()
    if spelling and spelling not in _TRUTHS:
        raise wrong_type(repr(field), "true or false", value)
    return _TRUTHS.get(spelling)


def _whole_number(value: object) -> int | None:
    spelling = as_spelling(value, "answer_start").strip().lower()
    if spelling in _NO_NUMBER:
        return None
    with suppress(ValueError):
        number = float(spelling.replace(",", "."))
        if number.is_integer() and not _THOUSANDS.search(spelling):
            return int(number)
    raise wrong_type("'answer_start'", "a whole number in plain digits", value)


def is_header(names: tuple[str, ...], columns: Columns = UNNAMED) -> bool:
    keys = keys_among(names, columns)
    return bool(keys.context and keys.question)


def table_records(columns: Columns, file: DataFile) -> Iterator[Record]:
    table = find_table(file, lambda names: is_header(names, columns))
    if not table:
        raise _no_header(file, columns)
    return _records(table, columns, needs_passages=True)


def records_of_bare_questions(columns: Columns, file: DataFile) -> Iterator[Record]:
    """Read questions without passages, from a table or from lines with no header."""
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
    table.refuse_duplicate_columns(keys)
    try:
        for substitute in substitutes(table.names, columns):
            log.warning(f"{table.place}: the header has {substitute}")
    except BadRecord as error:
        raise UserError(f"{table.place}: the header {error}") from None
    required = {"context": keys.context} if needs_passages else {}
    required["question"] = keys.question
    further = further_answers(table.names, keys.answers)
    others = [name for name in table.names if name and name not in (*keys, *further)]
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
        more = {f"{columns.answers or 'answers'}{n}": row[x] for n, x in enumerate(further, 2)}
        yield Record(place, {**marks, **_fields(row, keys, columns), **more})
    unused = ", ".join(repr(name) for name in others if name not in marked)
    if unused and (keys.answers or marked - BOOKKEEPING):
        log.info(f"{table.place}: columns not used: {unused}")
    elif unused:
        log.warning(
            f"{table.place}: no column is named {columns.answers or 'answer'!r} or holds spans, so "
            f"we find no labels. Not used: {unused}. Name one with --label_column."
        )


def _fields(row: dict[str, str], keys: QuestionKeys, columns: Columns) -> dict[str, str]:
    """Key a row's cells by the preferred field names, dropping blanks other than the answer."""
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
    """Detect the quoting. Much TSV has none, though a cell may begin with a quotation mark."""
    if table.separator != "\t" or table.widths(csv.QUOTE_MINIMAL) is not None:
        return csv.QUOTE_MINIMAL
    if table.widths(csv.QUOTE_NONE) != {len(table.names)}:
        return csv.QUOTE_MINIMAL  # broken either way; this way the message names the quote
    log.warning(
        f"{table.file.name}: its double quotes do not enclose cells, so they are read as text"
    )
    return csv.QUOTE_NONE
