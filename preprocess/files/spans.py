"""Marked ranges of characters, as annotation tools export them."""

from __future__ import annotations

import reprlib
from typing import Any, Iterable, NamedTuple

from preprocess.files.annotations import ANNOTATED
from preprocess.files.cells import structure_in
from preprocess.files.placing import UTF_16, ways_of_counting
from preprocess.files.records import BadRecord, Fields, as_spelling, wrong_type

DOUBTFUL = "offsets were read as characters, but may count an emoji as two"
SPAN_FIELDS = ("label", "labels", "entities", "spans", "annotations", ANNOTATED)

_STARTS = ("start", "start_offset", "startOffset", "start_char")
_ENDS = ("end", "end_offset", "endOffset", "end_char")
_TYPES = ("labels", "label", "type", "tag", "entity_group", "entity_type", "entity")
_MENTIONS = ("text", "mention")


class MarkedSpan(NamedTuple):
    """`start` is the file's, and still to be checked against `mention`."""

    start: int
    mention: str
    types: tuple[str, ...]
    doubtful: bool = False


def spans_in(fields: Fields, text: str, name: str | None = None) -> list[MarkedSpan] | None:
    """The spans under `name`, or else in any field but a model's guesses. None without labels.

    The user of a tool names its fields, so these are told by what they hold.
    """
    names = [name] if name else [key for key in fields if not key.startswith("predict")]
    held = [fields[key] for key in names if has_spans(fields.get(key), typed=not name)]
    if held:
        spans = _spans([_parts(item) for value in held for item in structure_in(value)], text)
        return [span for span in spans if span.mention.strip()]
    if name and fields.get(name) is not None:
        return [] if structure_in(fields[name]) == [] else None
    empty = [ANNOTATED] if name else SPAN_FIELDS
    return [] if any(structure_in(fields.get(key)) == [] for key in empty) else None


def has_spans(value: Any, typed: bool = True) -> bool:
    """Tokens and sentences have offsets too, but no type."""
    items = structure_in(value)
    if not (isinstance(items, list) and items):
        return False
    first = items[0]
    if isinstance(first, (list, tuple)):
        return list(map(type, first)) == [int, int, str]
    return (
        isinstance(first, dict)
        and (typed or not any(map(_is_text_alone, items)))
        and "answer_start" not in first
        and type(_first(first, _STARTS)) is int
        and _first(first, _TYPES if typed else _ENDS) is not None
    )


def _is_text_alone(item: Any) -> bool:
    """An answer that has a text, and no place to go with it."""
    if not (isinstance(item, dict) and "text" in item):
        return False
    start = _first(item, _STARTS)
    return type(start) is not int or start < 0 or _first(item, _ENDS) is None


class _Parts(NamedTuple):
    start: int
    end: int
    types: tuple[str, ...]
    mention: str


def _first(item: Fields, keys: Iterable[str]) -> Any:
    return next((item[key] for key in keys if item.get(key) is not None), None)


def _parts(item: Any) -> _Parts:
    start = end = types = mention = None
    if isinstance(item, dict):
        start, end, types, mention = (_first(item, x) for x in (_STARTS, _ENDS, _TYPES, _MENTIONS))
    elif isinstance(item, (list, tuple)) and len(item) == 3:
        start, end, types = item
    if type(start) is not int or type(end) is not int:
        raise wrong_type("each span", "[start, end, label], or an object with those", item)
    listed = types if isinstance(types, list) else [types]
    names = tuple(filter(None, (as_spelling(each, "label").strip() for each in listed)))
    return _Parts(start, end, names, as_spelling(mention, "text"))


def _spans(listed: list[_Parts], text: str) -> list[MarkedSpan]:
    bare = [(each.start, each.end) for each in listed if not each.mention]
    ranges, doubtful = _in_characters(bare, text)
    slices = {stated: text[start:end] for stated, (start, end) in zip(bare, ranges)}
    spans = []
    for start, end, types, mention in listed:
        if not mention:
            spans.append(MarkedSpan(start, slices[start, end], types, doubtful))
        else:  # Label Studio spells a line break in a mention as \n
            mention = mention if mention in text else mention.replace("\\n", "\n")
            spans.append(MarkedSpan(start, mention, types))
    return spans


def _in_characters(stated: list[tuple[int, int]], text: str) -> tuple[list[tuple[int, int]], bool]:
    """The ranges, and whether they are in doubt.

    A browser counts UTF-16 units, and not every tool converts them. Where the file does not quote
    what was marked, the count that puts more edges between words is taken.
    """
    readings = [stated] if all(0 <= a <= b <= len(text) for a, b in stated) else []
    if stated and max(text, default="") > "\uffff":
        at = {unit: n for n, unit in enumerate(ways_of_counting(text)[UTF_16].tolist())}
        converted = [(at[a], at[b]) for a, b in stated if a <= b and a in at and b in at]
        if len(converted) == len(stated) and converted != stated:
            readings.append(converted)
    if not readings:
        raise BadRecord(
            f"the spans {reprlib.repr(stated)} do not all fit in {len(text):,} characters"
        )
    fits = [sum(_clean_edges(text, *each) for each in reading) for reading in readings]
    return readings[fits.index(max(fits))], fits.count(max(fits)) > 1


def _clean_edges(text: str, start: int, end: int) -> int:
    sides = [
        (text[start - 1 : start], text[start : start + 1]),
        (text[end : end + 1], text[end - 1 : end]),
    ]
    return sum(inside.isalnum() and not outside.isalnum() for outside, inside in sides)
