"""Read the passages of a data file: JSON, JSON Lines, CSV, TSV or Parquet."""

from __future__ import annotations

from functools import lru_cache
from typing import Iterator, NamedTuple

from mrc.inference.documents.passages import Content, Passage
from mrc_base.errors import UserError
from mrc_base.files import name_files
from preprocess.files.annotations import accepted
from preprocess.files.json_text import is_json, json_records
from preprocess.files.opening import DataFile
from preprocess.files.records import Record, normalize_name
from preprocess.files.tables import find_table, parquet_records
from preprocess.reading.fields import keys_among

# As stores of documents name them. The names that data sets use come first.
_TEXT_NAMES = ("content", "contents", "pagecontent", "body", "description", "内容", "內容")
_TITLE_NAMES = ("title", "heading", "subject", "name", "标题", "標題")
_NESTED = ("data", "paragraphs", "documents")
_WANTED = "no text in a field such as 'text', 'context' or 'content'"


class _Keys(NamedTuple):
    text: str | None
    title: str | None


def read_records(file: DataFile) -> Content | None:
    """Return None if the file is neither JSON nor a table of passages."""
    records = _records_in(file)
    if records is None:
        return None
    found = [
        passage
        for place, value in accepted(records)
        for passage in _passages_of(value, place[len(file.name) :].lstrip(", "), "", "")
    ]
    passages = [each for each in found if each.text.strip()]
    empty = [each.record or "" for each in found if not each.text.strip()]
    if empty and not passages:
        raise UserError(f"has {_WANTED}")
    cause = f"{len(empty):,} of its {len(found):,} records have {_WANTED} ({name_files(empty)})"
    return Content(passages, [cause] if empty else [])


def _records_in(file: DataFile) -> Iterator[Record] | None:
    if file.is_parquet:
        return parquet_records(file)
    if is_json(file):
        return json_records(file)
    table = find_table(file, lambda names: _keys(names).text)
    return table.records(table.likely_quoting()) if table else None


@lru_cache(maxsize=256)
def _keys(names: tuple[str, ...]) -> _Keys:
    usual, own = keys_among(names), {normalize_name(name): name for name in names}
    text = usual.context or next(filter(None, map(own.get, _TEXT_NAMES)), None)
    if not text and usual.question and usual.answers:  # a list of frequently asked questions
        return _Keys(usual.answers, usual.question)
    return _Keys(text, next(filter(None, map(own.get, _TITLE_NAMES)), None))


def _passages_of(value: object, place: str, path: str, title: str) -> Iterator[Passage]:
    """Find a record's passages, flat or nested as SQuAD's are. One with no text is empty."""
    record = ", ".join(filter(None, [place, path]))
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from _passages_of(each, place, f"{path}[{index}]", title)
    elif not isinstance(value, dict):
        yield Passage("", record)
    elif list(value) != ["header"]:  # which opens MRQA's files
        keys = _keys(tuple(value))
        title = _text_of(value.get(keys.title)).replace("_", " ") or title
        text = _text_of(value.get(keys.text))
        nested = [key for key in _NESTED if isinstance(value.get(key), (list, dict))]
        if text or not nested:
            yield Passage(text, record, title)
        for key in nested:
            yield from _passages_of(value[key], place, f"{path}.{key}" if path else key, title)


def _text_of(value: object) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return "\n".join(value)
    return value if isinstance(value, str) else ""
