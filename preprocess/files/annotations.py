"""Read annotation tools' exports: flatten the accepted annotations, and find their spans."""

from __future__ import annotations

import reprlib
from typing import Any, Container, Iterable, Iterator, NamedTuple

from mrc_base.errors import UserError
from preprocess.files.examples import flattened
from preprocess.files.placing import UTF_16, offsets_by_convention
from preprocess.files.records import (
    BadRecord,
    Fields,
    Record,
    as_list,
    as_object,
    as_spelling,
    structure_in,
    warn_of,
    wrong_type,
)

# Present, and empty, in a record that somebody has annotated, even if they marked nothing.
ANNOTATED = "_annotated"
_ANNOTATOR_KEYS = {"annotator", "annotation_id"}
BOOKKEEPING = {ANNOTATED, *_ANNOTATOR_KEYS}

_VERDICTS = ("accept", "reject", "ignore")
_PRODIGY_KEYS = ("_input_hash", "_task_hash", "_view_id", "spans", "accept")
_ANNOTATIONS = ("annotations", "completions")

AMBIGUOUS_OFFSETS = "offsets were read as characters, but may count an emoji as two"
SPAN_FIELDS = ("label", "labels", "entities", "spans", "annotations", ANNOTATED)

_STARTS = ("start", "start_offset", "startOffset", "start_char")
_ENDS = ("end", "end_offset", "endOffset", "end_char")
_TYPES = ("labels", "label", "type", "tag", "entity_group", "entity_type", "entity")
_MENTIONS = ("text", "mention")


def accepted(records: Iterable[Record], own: Container[str | None] = ()) -> Iterator[Record]:
    """Yield a flat record for each accepted annotation. Other files' records are unchanged.

    `own` are the fields that the user has named as data.
    """
    left_out: list[str] = []
    for record in records:
        values = record.value if isinstance(record.value, list) else [record.value]
        if not any(_is_export(value, own) for value in values):
            yield record
            continue
        for place, value in flattened([record]):
            try:
                kept, refused = (
                    _accepted_annotations(value) if _is_export(value, own) else ([value], 0)
                )
            except BadRecord as error:
                raise UserError(f"{place}: {error}") from None
            left_out += [place] * refused
            yield from (Record(place, fields) for fields in kept)
    warn_of("annotations left out as rejected, ignored or cancelled", left_out)


def _is_export(value: object, own: Container[str | None]) -> bool:
    if not isinstance(value, dict):
        return False
    is_judged = _is_prodigy(value) and "answer" not in own
    return is_judged or _is_label_studio(value) or value.keys() >= _ANNOTATOR_KEYS


def _is_prodigy(fields: Fields) -> bool:
    """Check whether `answer` is Prodigy's accept or reject, and not a question's answer."""
    return fields.get("answer") in _VERDICTS and (
        any(key in fields for key in _PRODIGY_KEYS)
        or ("text" in fields and "label" in fields and "question" not in fields)
    )


def _is_label_studio(fields: Fields) -> bool:
    return isinstance(fields.get("data"), dict) and any(key in fields for key in _ANNOTATIONS)


def _accepted_annotations(fields: Fields) -> tuple[list[Fields], int]:
    """Return the accepted annotations, and the number of rejected ones."""
    if _is_label_studio(fields):
        return _from_label_studio(fields)
    if _is_prodigy(fields):
        return _from_prodigy(fields)
    if _is_cancelled(fields):
        return [], 1
    if fields["annotation_id"] not in ("", None):
        return [{**fields, ANNOTATED: []}], 0
    # Nobody has looked at this row, so a blank cell does not mean "no answer".
    return [{key: None if value == "" else value for key, value in fields.items()}], 0


def _from_prodigy(fields: Fields) -> tuple[list[Fields], int]:
    if fields["answer"] != "accept":
        return [], 1
    spans = as_list(fields.get("spans") or [], "spans")
    kept = [x for x in spans if not (isinstance(x, dict) and x.get("answer") in _VERDICTS[1:])]
    flat = {key: value for key, value in fields.items() if key not in ("answer", "spans")}
    if "accept" in flat:  # the options that were chosen
        flat["label"] = flat.pop("accept")
    if kept:
        flat["spans"] = kept
    return [{**flat, ANNOTATED: []}], len(spans) - len(kept)


def _from_label_studio(task: Fields) -> tuple[list[Fields], int]:
    """Flatten a Label Studio task as its JSON-MIN export does, ignoring `predictions`."""
    key = next(key for key in _ANNOTATIONS if key in task)
    annotations = [as_object(each, "an annotation") for each in as_list(task[key] or [], key)]
    data = {**task["data"], "id": task.get("id", task["data"].get("id"))}
    kept = [{**data, **_results(each)} for each in annotations if not _is_cancelled(each)]
    return kept if annotations else [data], len(annotations) - len(kept)


def _is_cancelled(annotation: Fields) -> bool:
    return any(
        annotation.get(key) in (True, "True", "true") for key in ("was_cancelled", "skipped")
    )


def _results(annotation: Fields) -> Fields:
    """Collect the spans, choices and texts of an annotation, by the name of their control."""
    fields: Fields = {ANNOTATED: []}
    for result in as_list(annotation.get("result") or [], "result"):
        value = as_object(as_object(result, "a result").get("value", {}), "a result's value")
        given = [value] if "start" in value else value.get("choices", value.get("text"))
        if given:  # a relation has no value
            name = str(result.get("from_name", "label"))
            fields.setdefault(name, []).extend(as_list(given, name))
    return fields


class MarkedSpan(NamedTuple):
    """An annotated span. `start` is the file's, and not yet checked against `mention`."""

    start: int
    mention: str
    types: tuple[str, ...]
    ambiguous: bool = False


def spans_in(fields: Fields, text: str, name: str | None = None) -> list[MarkedSpan] | None:
    """Read the spans under `name`, or else in any field but predictions. None if unlabelled.

    The user of a tool names its fields, so they are detected by their content.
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


def has_spans(value: object, typed: bool = True) -> bool:
    """Check for a list of spans. `typed` excludes tokens and sentences, which have no type."""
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


def _is_text_alone(item: object) -> bool:
    """Check for an answer that has a text but no usable offsets."""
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


def _parts(item: object) -> _Parts:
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
    ranges, ambiguous = _in_characters(bare, text)
    slices = {stated: text[start:end] for stated, (start, end) in zip(bare, ranges)}
    spans = []
    for start, end, types, mention in listed:
        if not mention:
            spans.append(MarkedSpan(start, slices[start, end], types, ambiguous))
        else:  # Label Studio spells a line break in a mention as \n
            mention = mention if mention in text else mention.replace("\\n", "\n")
            spans.append(MarkedSpan(start, mention, types))
    return spans


def _in_characters(stated: list[tuple[int, int]], text: str) -> tuple[list[tuple[int, int]], bool]:
    """Convert ranges to character offsets, and say whether the result is ambiguous.

    A browser counts UTF-16 units, and not every tool converts them. Where the file does not quote
    what was marked, the count that puts more edges between words is taken.
    """
    readings = [stated] if all(0 <= a <= b <= len(text) for a, b in stated) else []
    if stated and max(text, default="") > "\uffff":
        at = {unit: n for n, unit in enumerate(offsets_by_convention(text)[UTF_16].tolist())}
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
