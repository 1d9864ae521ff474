"""The names that a question's fields go by, and how files spell its offsets and flags."""

from __future__ import annotations

import re
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple, Sequence

from mrc_base.errors import UserError
from preprocess.files.records import BadRecord, as_spelling, normalize_name, missing, wrong_type


class Columns(NamedTuple):
    """The names that the user gave. They go before the usual ones."""

    context: str | None = None
    question: str | None = None
    answers: str | None = None


UNNAMED = Columns()


class QuestionKeys(NamedTuple):
    """What a record calls each field; None where it has none."""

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
    """The passage comes first and then the question, unless a usual name shows the reverse."""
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
    by_folded = {normalize_name(name): name for name in names if name not in named.values()}

    def first_of(synonyms: str) -> str | None:
        return next(filter(None, (by_folded.get(normalize_name(word)) for word in synonyms.split())), None)

    keys = QuestionKeys(**{x: named.get(x) or first_of(words) for x, words in _SYNONYMS.items()})
    # Flattened SQuAD keeps the answer's own two keys, text and answer_start, beside the context.
    text = first_of("text")
    if keys.answer_start and not keys.answers and text != keys.context:
        return keys._replace(answers=text)
    return keys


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
    """The message for a record that lacks its passage or its question."""
    return (
        f"{missing(getattr(columns, field) or field, names)}. Name other columns with "
        "--text_columns PASSAGE QUESTION and --label_column ANSWER."
    )


def _named_among(names: tuple[str, ...], columns: Columns) -> dict[str, str]:
    """The record's own spelling of each named column that it has, by field."""
    known = {**{normalize_name(name): name for name in names}, **{name: name for name in names}}
    asked = {field: name for field, name in zip(columns._fields, columns) if name}
    found = {x: known.get(name) or known.get(normalize_name(name) or name) for x, name in asked.items()}
    return {field: name for field, name in found.items() if name}


def as_offset(value: Any) -> int | None:
    offset = value if type(value) is int else _whole_number(value)
    return offset if offset is not None and offset >= 0 else None


def as_flag(value: Any, field: str) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    spelling = as_spelling(value, field).strip().lower()
    if spelling and spelling not in _TRUTHS:
        raise wrong_type(repr(field), "true or false", value)
    return _TRUTHS.get(spelling)


def _whole_number(value: Any) -> int | None:
    spelling = as_spelling(value, "answer_start").strip().lower()
    if spelling in _NO_NUMBER:
        return None
    with suppress(ValueError):
        number = float(spelling.replace(",", "."))
        if number.is_integer() and not _THOUSANDS.search(spelling):
            return int(number)
    raise wrong_type("'answer_start'", "a whole number in plain digits", value)
