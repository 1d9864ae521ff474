"""The names that a record's fields go by, and the values that they may hold."""

from __future__ import annotations

import math
import re
import reprlib
from contextlib import suppress
from functools import lru_cache
from typing import Any, Dict, Iterable, NamedTuple

Fields = Dict[Any, Any]  # one record, by its own keys


class BadRecord(ValueError):
    """What is wrong with a record. Whoever knows the file and the place adds them."""


class SpelledNumber(str):
    """A JSON number with a point or an exponent, as the file spells it: 1.50 is not 1.5."""


class Keys(NamedTuple):
    """What a record calls each field; None where it has none."""

    id: str | None
    context: str | None
    question: str | None
    answers: str | None
    answer_start: str | None
    is_impossible: str | None


# Compared without case, spaces or punctuation. Where a record has several, the earliest counts.
_SYNONYMS = {
    "id": "qid id question_id query_id qas_id 编号 編號",  # MRQA has both, and is scored by qid
    "context": "context context_text passage passage_text paragraph document story text 文章 段落",
    "question": "question question_text query query_text 问题 問題",
    "answers": "answers answer answer_text answers.text gold_answer 答案",
    "answer_start": "answer_start answers.answer_start answer_starts start start_char",
    "is_impossible": "is_impossible impossible unanswerable",
}
_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}
_NO_NUMBER = {"", "nan", "na", "n/a", "<na>", "null", "none"}
# Spreadsheets write 12 as 12.0, 12,00 or 1.2E+01, but 1.000 may be one or a thousand.
_THOUSANDS = re.compile(r"[.,]\d{3}$")


@lru_cache(maxsize=256)
def keys_among(names: tuple[str, ...]) -> Keys:
    by_folded = {folded(name): name for name in names}

    def first_of(synonyms: str) -> str | None:
        return next(filter(None, (by_folded.get(folded(word)) for word in synonyms.split())), None)

    keys = Keys(**{field: first_of(synonyms) for field, synonyms in _SYNONYMS.items()})
    # Flattened SQuAD keeps the answer's own two keys, text and answer_start, beside the context.
    text = first_of("text")
    if keys.answer_start and not keys.answers and text != keys.context:
        return keys._replace(answers=text)
    return keys


def missing(field: str, present: Iterable[str]) -> str:
    return f"has no {field!r} (it has {reprlib.repr(list(present))})"


def wrong_type(field: str, wanted: str, value: Any) -> BadRecord:
    if value is None:
        shown = "null"
    else:
        shown = value if isinstance(value, SpelledNumber) else reprlib.repr(value)
    return BadRecord(f"{field} must be {wanted}, not {shown}")


def as_list(value: Any, field: str) -> list[Any]:
    if not isinstance(value, list):
        raise wrong_type(repr(field), "a list", value)
    return value


def as_text(value: Any, field: str) -> str:
    if type(value) is not str:
        raise wrong_type(repr(field), "text", value)
    return value


def as_spelling(value: Any, field: str) -> str:
    """Text as it is, a number as the file spells it, and a missing value as empty text."""
    if type(value) is str:
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if type(value) not in (int, float, SpelledNumber):
        raise wrong_type(repr(field), "text or a number", value)
    return str(value)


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


def folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
