"""A file's records, the values that their fields may hold, and what is said of bad ones."""

from __future__ import annotations

import math
import re
import reprlib
from typing import Any, Dict, Iterable, NamedTuple, Sequence

from mrc_base.log import log

Fields = Dict[Any, Any]  # a record's value, by the file's own keys

_CASES_SHOWN = 3
_SURROGATE = re.compile("[\ud800-\udfff]")


class Record(NamedTuple):
    """A parsed value, and the file and line or row that it came from."""

    place: str
    value: Any


class BadRecord(ValueError):
    """What is wrong with a record. Whoever knows the file and the place adds them."""


class SpelledNumber(str):
    """A JSON number with a point or an exponent, as the file spells it: 1.50 is not 1.5."""


def missing(field: str, present: Iterable[str]) -> str:
    return f"has no {field!r} (it has {reprlib.repr(list(present))})"


def wrong_type(field: str, wanted: str, value: Any) -> BadRecord:
    if value is None:
        shown = "null"
    else:
        shown = value if isinstance(value, SpelledNumber) else reprlib.repr(value)
    return BadRecord(f"{field} must be {wanted}, not {shown}")


def as_object(value: Any, field: str, wanted: str = "an object") -> Fields:
    if not isinstance(value, dict):
        raise wrong_type(field, wanted, value)
    return value


def as_range(value: Any, field: str) -> tuple[int, int]:
    """The half-open range that a file gives as [first, last]."""
    if not isinstance(value, list) or [type(edge) for edge in value] != [int, int]:
        raise wrong_type(field, "[first, last]", value)
    return value[0], value[1] + 1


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


def without_surrogates(text: str) -> str:
    """No tokenizer or file takes half a surrogate pair. Its stand-in keeps offsets true."""
    return _SURROGATE.sub("\ufffd", text)


def normalize_name(name: str) -> str:
    """Names of fields are compared without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name).lower()


def warn_of(oddity: str, cases: Sequence[str]) -> None:
    """Give one warning for a kind of oddity, however many records have it."""
    if cases:
        more = "; ..." if len(cases) > _CASES_SHOWN else ""
        log.warning(f"{oddity}: {len(cases):,} ({'; '.join(cases[:_CASES_SHOWN])}{more})")
