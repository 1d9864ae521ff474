"""Read JSON and JSON Lines as records, and say where either is broken."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import Iterator

from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from preprocess.files import limits
from preprocess.files.opening import BYTE_ORDER_MARK, DataFile
from preprocess.files.records import BadRecord, Record, SpelledNumber

# A bracket before a word is a table's title, such as "[Draft] questions".
_OPENING = re.compile(r"\{|\[(?!(?!null)[^\W\d])")
_GAP = re.compile(rf"[\s{BYTE_ORDER_MARK}]*")
_ID = re.compile(r'"(?:qid|id|query_id)"\s*:\s*("[^"\n]{1,80}"|\d+)')
_ID_SEARCH_CHARACTERS = 1 << 20


def is_json(file: DataFile) -> bool:
    return bool(_OPENING.match(file.head()))


def json_records(file: DataFile) -> Iterator[Record]:
    """Yield each top-level value. JSON Lines are parsed one by one, to save memory."""
    lines = ((n, line) for n, line in enumerate(file.text(), 1) if not _GAP.fullmatch(line))
    number, line = next(lines)
    try:
        first = list(_values(line, number, file.name))
    except _InvalidJson:  # the value goes on in later lines, or is broken
        yield from _values(file.text().read(), 1, file.name)
        return
    yield from first
    for number, line in lines:
        yield from _values(line, number, file.name)


class _InvalidJson(UserError):
    pass


def _values(text: str, line: int, name: str) -> Iterator[Record]:
    """Yield the consecutive values in `text`, which begins on `line` of the file."""
    first_line, counted = line, 0
    start = _skip_gap(text, 0)
    while start < len(text):
        line += text.count("\n", counted, start)
        counted = start
        place = f"{name}, line {line}"
        try:
            value, end = _DECODER.raw_decode(text, start)
            _check_nesting(value)
        except json.JSONDecodeError as error:
            raise _InvalidJson(f"{name}, {_describe(error, first_line)}") from None
        except RecursionError:
            raise UserError(
                f"{place}: the JSON is nested deeper than the limit of {limits.MAX_NESTING} levels"
            ) from None
        except ValueError as error:
            raise UserError(f"{place}: {error}") from None
        # In a whole document, the path to a record says more than the line that it all begins on.
        is_document = line == 1 and (isinstance(value, list) or _has_data(value))
        yield Record(name if is_document else place, value)
        start = _skip_gap(text, end)


def _has_data(value: object) -> bool:
    return isinstance(value, dict) and "data" in value


def _skip_gap(text: str, start: int) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def _check_nesting(value: object) -> None:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(limits.MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise RecursionError  # as the parser itself does, further down


def _describe(error: json.JSONDecodeError, first_line: int) -> str:
    text = error.doc
    position = min(error.pos, len(text.rstrip()))
    line = first_line + text.count("\n", 0, position)
    column = position - text.rfind("\n", 0, position)
    ids = _ID.findall(text, max(0, position - _ID_SEARCH_CHARACTERS), position)
    place = f"line {line}, column {column}" + (f", after id {ids[-1]}" if ids else "")
    rest = text[position:].strip()
    if error.msg.startswith("Unterminated") or re.fullmatch(r"[\w\\.+-]*", rest):
        return f"{place}: the JSON is cut short. Copy or download the file again."
    if rest.startswith(("]", "}")) and text[:position].rstrip().endswith(","):
        return f"{place}: not valid JSON. Remove the comma before {rest[0]!r}."
    return f"{place}: not valid JSON at {rest[:30]!r}: {error.msg}"


def _object_without_repeats(pairs: list[tuple[str, object]]) -> JsonObject:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise BadRecord(f"an object has the key {key!r} twice, so one value would be lost")
    return fields


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object_without_repeats,
    parse_float=SpelledNumber,
    parse_constant=lambda _: None,  # pandas writes NaN for a missing value
    strict=False,  # a raw tab or line break in a string can mean only itself
)
