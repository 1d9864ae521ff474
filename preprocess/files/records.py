"""A file's records: parse and check the values of their fields, and warn of bad ones."""

from __future__ import annotations

import ast
import json
import math
import re
import reprlib
import warnings
from contextlib import suppress
from typing import Any, Dict, Iterable, NamedTuple, Sequence

from typing_extensions import Protocol

from mrc_base.log import warn_once
from preprocess.files import limits

Fields = Dict[Any, Any]  # a record's value, by the file's own keys

_CASES_SHOWN = 3
_SURROGATE = re.compile("[\ud800-\udfff]")

_SURELY_A_STRUCTURE = re.compile(r"""\{\s*['"]|\[\s*['"{]""")
_NESTED = re.compile(r"""\s*(?:\{\s*['"]|\[\s*['"{[(\]])""")
_STRING = r"""'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?"""
# numpy prints array([1, 2], dtype=int32), np.int64(1), and lists without commas: ['a' 'b'], [1 2].
_NUMPY_SYNTAX = re.compile(
    rf"""(?P<kept>{_STRING}|\d)(?P<gap>\s+(?=['"\d-]))?|\b(?:array|np\.\w+)(?=\()|,\s*dtype=[^)]*"""
)


class Record(NamedTuple):
    """A parsed value, and the file and line or row that it came from."""

    place: str
    value: Any


class Identified(Protocol):
    """An example: a named tuple with an id, and the file and record that it came from."""

    @property
    def id(self) -> str: ...

    @property
    def source(self) -> str: ...


class BadRecord(ValueError):
    """An invalid record. The caller adds the file and the place to the message."""


class SpelledNumber(str):
    """A JSON number with a point or an exponent, as the file spells it: 1.50 is not 1.5."""


def missing(field: str, present: Iterable[str]) -> str:
    return f"has no {field!r} (it has {reprlib.repr(list(present))})"


def wrong_type(field: str, wanted: str, value: object) -> BadRecord:
    if value is None:
        shown = "null"
    else:
        shown = value if isinstance(value, SpelledNumber) else reprlib.repr(value)
    return BadRecord(f"{field} must be {wanted}, not {shown}")


def as_object(value: object, field: str, wanted: str = "an object") -> Fields:
    if not isinstance(value, dict):
        raise wrong_type(field, wanted, value)
    return value


def as_range(value: object, field: str) -> tuple[int, int]:
    """Convert a file's inclusive [first, last] to a half-open range."""
    if not isinstance(value, list) or [type(edge) for edge in value] != [int, int]:
        raise wrong_type(field, "[first, last]", value)
    return value[0], value[1] + 1


def as_list(value: object, field: str) -> list[Any]:
    if not isinstance(value, list):
        raise wrong_type(repr(field), "a list", value)
    return value


def as_text(value: object, field: str) -> str:
    if type(value) is not str:
        raise wrong_type(repr(field), "text", value)
    return value


def as_spelling(value: object, field: str) -> str:
    """Convert to text: a number as the file spells it, and a missing value as empty text."""
    if type(value) is str:
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if type(value) not in (int, float, SpelledNumber):
        raise wrong_type(repr(field), "text or a number", value)
    return str(value)


def without_surrogates(text: str) -> str:
    """Replace lone surrogates, which tokenizers refuse, with U+FFFD. Offsets are kept."""
    return _SURROGATE.sub("\ufffd", text)


def check_passage_length(passage: str) -> None:
    if len(passage) > limits.MAX_PASSAGE_CHARACTERS:
        raise BadRecord(
            f"the passage has {len(passage):,} characters, and the limit is "
            f"{limits.MAX_PASSAGE_CHARACTERS:,}. Split it."
        )


def normalize_name(name: str) -> str:
    """Drop case, spaces and punctuation from a field's name, for comparison."""
    return re.sub(r"[\W_]", "", name).lower()


def warn_of(issue: str, cases: Sequence[str]) -> None:
    """Log one warning for a kind of issue, with its count and first cases."""
    if cases:
        more = "; ..." if len(cases) > _CASES_SHOWN else ""
        warn_once(f"{issue}: {len(cases):,} ({'; '.join(cases[:_CASES_SHOWN])}{more})")


def structure_in(value: object) -> Any:
    """Parse a cell that clearly holds a list or an object. Return other values unchanged."""
    if isinstance(value, str) and _NESTED.match(value):
        with suppress(BadRecord):
            return parse_cell(value)
    return value


def parse_cell(cell: str) -> object:
    """Parse a list or an object as JSON, Python or numpy writes it, or return the text."""
    for parse in (_parse_json, _parse_printed):
        try:
            return parse(cell.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    if _SURELY_A_STRUCTURE.match(cell.lstrip()):
        raise wrong_type("a cell that opens a list or an object", "valid JSON or Python", cell)
    return cell


def _parse_json(cell: str) -> object:
    return json.loads(cell, parse_float=SpelledNumber)


def _parse_printed(cell: str) -> object:
    plain = _NUMPY_SYNTAX.sub(lambda found: (found["kept"] or "") + "," * bool(found["gap"]), cell)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python's remarks on odd escapes are for programmers
        return ast.literal_eval(plain)
