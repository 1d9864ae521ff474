"""Tables, and JSON like them, that give each word a row."""

from __future__ import annotations

from typing import Any, Iterable, Iterator

from mrc_base.errors import UserError
from preprocess.files.cells import structure_in
from preprocess.files.records import Fields, Record, wrong_type
from preprocess.ner.examples import Asked
from preprocess.ner.fields import SentenceKeys, keys_among
from preprocess.ner.tags import is_tag

A_TAG = "a name such as O or B-PER"


def with_words_joined(records: Iterable[Record], asked: Asked) -> Iterator[Record]:
    """One record for each sentence, which another id ends, or without ids an empty row."""
    joined: Record | None = None
    for place, row in records:
        fields = row if isinstance(row, dict) else {}
        keys = keys_among(tuple(fields), asked)
        is_gap = bool(fields) and all(cell is None for cell in fields.values())
        if is_gap and keys.sentence:
            continue
        word = _word_key(fields, keys)
        id_ = "" if fields.get(keys.sentence) is None else str(fields[keys.sentence]).strip()
        if joined and (not word or id_ not in ("", joined.value["id"])):
            yield joined
            joined = None
        if word:
            joined = joined or Record(place, {"id": id_, word: []})
            joined.value[word].append(str(fields[word]))
            if keys.labels:
                joined.value.setdefault(keys.labels, []).append(_tag(fields[keys.labels], place))
        elif not is_gap:
            yield Record(place, row)
    if joined:
        yield joined


def spelled_tags(value: Any) -> list[str]:
    """The tags of a text such as "B-PER I-PER O". In "B-Vitamin B" there is but one."""
    tags = value.split() if isinstance(value, str) else []
    if tags and all(map(is_tag, tags)) and not (len(tags[0]) > 1 and tags[1:] in (["B"], ["E"])):
        return tags
    return [value.strip()] if tags and is_tag(value.strip()) else []


def _word_key(fields: Fields, keys: SentenceKeys) -> str | None:
    """The field of a row's one word, if it is such a row."""
    key = keys.words or keys.text
    word, label = structure_in(fields.get(key)), structure_in(fields.get(keys.labels))
    tags = spelled_tags(label)
    if len(tags) == 1:
        is_word = keys.words or keys.sentence or not keys.id
    else:
        is_word = not (tags or keys.text or isinstance(label, list) or isinstance(word, list))
    return key if is_word and isinstance(fields.get(key), (str, int)) else None


def _tag(value: Any, place: str) -> str:
    if not (isinstance(value, str) and is_tag(value.strip())):
        raise UserError(f"{place}: {wrong_type('the tag', A_TAG, value)}")
    return value.strip()
