"""The names that a question's fields go by, and how files spell its offsets and flags."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from preprocess.files.records import as_spelling, folded, wrong_type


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
_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}
_NO_NUMBER = {"", "nan", "na", "n/a", "<na>", "null", "none"}
# Spreadsheets write 12 as 12.0, 12,00 or 1.2E+01, but 1.000 may be one or a thousand.
_THOUSANDS = re.compile(r"[.,]\d{3}$")


@lru_cache(maxsize=256)
def keys_among(names: tuple[str, ...]) -> QuestionKeys:
    by_folded = {folded(name): name for name in names}

    def first_of(synonyms: str) -> str | None:
        return next(filter(None, (by_folded.get(folded(word)) for word in synonyms.split())), None)

    keys = QuestionKeys(**{field: first_of(synonyms) for field, synonyms in _SYNONYMS.items()})
    # Flattened SQuAD keeps the answer's own two keys, text and answer_start, beside the context.
    text = first_of("text")
    if keys.answer_start and not keys.answers and text != keys.context:
        return keys._replace(answers=text)
    return keys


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
