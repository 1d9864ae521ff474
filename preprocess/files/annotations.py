"""Annotation tools' exports as flat records, less the annotations that were turned down."""

from __future__ import annotations

from typing import Any, Container, Iterable, Iterator

from mrc_base.errors import UserError
from preprocess.files.examples import flattened
from preprocess.files.records import BadRecord, Fields, Record, as_list, as_object, warn_of

# Present, and empty, in a record that somebody has annotated, even if they marked nothing.
ANNOTATED = "_annotated"
_SIGNED = {"annotator", "annotation_id"}
BOOKKEEPING = {ANNOTATED, *_SIGNED}

_VERDICTS = ("accept", "reject", "ignore")
_BESIDE_A_VERDICT = ("_input_hash", "_task_hash", "_view_id", "spans", "accept")
_ANNOTATIONS = ("annotations", "completions")


def accepted(records: Iterable[Record], own: Container[str | None] = ()) -> Iterator[Record]:
    """One record for each annotation that stands. Those of other files pass untouched.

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
                standing, refused = _sorted_out(value) if _is_export(value, own) else ([value], 0)
            except BadRecord as error:
                raise UserError(f"{place}: {error}") from None
            left_out += [place] * refused
            yield from (Record(place, fields) for fields in standing)
    warn_of("annotations left out as rejected, ignored or cancelled", left_out)


def _is_export(value: Any, own: Container[str | None]) -> bool:
    if not isinstance(value, dict):
        return False
    is_judged = _has_verdict(value) and "answer" not in own
    return is_judged or _is_task(value) or value.keys() >= _SIGNED


def _has_verdict(fields: Fields) -> bool:
    """Prodigy's `answer` judges the record. The word could also be the answer to a question."""
    return fields.get("answer") in _VERDICTS and (
        any(key in fields for key in _BESIDE_A_VERDICT)
        or ("text" in fields and "label" in fields and "question" not in fields)
    )


def _is_task(fields: Fields) -> bool:
    return isinstance(fields.get("data"), dict) and any(key in fields for key in _ANNOTATIONS)


def _sorted_out(fields: Fields) -> tuple[list[Fields], int]:
    """The annotations that stand, and the number of those that do not."""
    if _is_task(fields):
        return _of_task(fields)
    if _has_verdict(fields):
        return _of_verdict(fields)
    if _is_cancelled(fields):
        return [], 1
    if fields["annotation_id"] not in ("", None):
        return [{**fields, ANNOTATED: []}], 0
    # Nobody has looked at this row, so a blank cell does not mean "no answer".
    return [{key: None if value == "" else value for key, value in fields.items()}], 0


def _of_verdict(fields: Fields) -> tuple[list[Fields], int]:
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


def _of_task(task: Fields) -> tuple[list[Fields], int]:
    """Label Studio's whole task, flattened as its own JSON-MIN is. `predictions` are no labels."""
    key = next(key for key in _ANNOTATIONS if key in task)
    annotations = [as_object(each, "an annotation") for each in as_list(task[key] or [], key)]
    data = {**task["data"], "id": task.get("id", task["data"].get("id"))}
    standing = [{**data, **_results(each)} for each in annotations if not _is_cancelled(each)]
    return standing if annotations else [data], len(annotations) - len(standing)


def _is_cancelled(annotation: Fields) -> bool:
    return any(
        annotation.get(key) in (True, "True", "true") for key in ("was_cancelled", "skipped")
    )


def _results(annotation: Fields) -> Fields:
    """What was marked, chosen or typed, by the name of the control that it was done with."""
    fields: Fields = {ANNOTATED: []}
    for result in as_list(annotation.get("result") or [], "result"):
        value = as_object(as_object(result, "a result").get("value", {}), "a result's value")
        given = [value] if "start" in value else value.get("choices", value.get("text"))
        if given:  # a relation has no value
            name = str(result.get("from_name", "label"))
            fields.setdefault(name, []).extend(as_list(given, name))
    return fields
