"""Sentences in records: a text with spans or mentions, or words with tags."""

from __future__ import annotations

import reprlib
from typing import Any, Iterable, Iterator

from mrc_base.log import log
from preprocess.files.annotations import BOOKKEEPING
from preprocess.files.cells import structure_in
from preprocess.files.examples import flattened, one_from_each
from preprocess.files.placing import place_exactly, place_loosely
from preprocess.files.records import (
    BadRecord,
    Fields,
    Record,
    as_list,
    as_object,
    as_range,
    as_spelling,
    as_text,
    missing,
    wrong_type,
)
from preprocess.files.spans import DOUBTFUL, MarkedSpan, has_spans, spans_in
from preprocess.ner.examples import Asked, Entity, Sentence, from_words
from preprocess.ner.fields import SentenceKeys, keys_among, named
from preprocess.ner.rows import A_TAG, spelled_tags, with_words_joined
from preprocess.ner.tags import is_tag

_LABEL = "like {type: {mention: [[first, last]]}}, or a list of spans with labels"


def sentences_in_records(records: Iterable[Record], name: str, asked: Asked) -> list[Sentence]:
    unused: set[str] = set()

    def sentence_of(value: Any, place: str) -> Sentence:
        fields = as_object(value, "a record")
        keys = keys_among(tuple(fields), asked)
        unused.update(key for key in fields if key and key not in keys)
        return _sentence(fields, keys, named(asked), place)

    sentences = list(one_from_each(with_words_joined(flattened(records), asked), sentence_of))
    unused -= BOOKKEEPING
    if unused and all(sentence.entities is None for sentence in sentences):
        log.warning(
            f"{name}: found no tags or spans. If they are in one of {reprlib.repr(sorted(unused))},"
            " name it with --label_column."
        )
    return sentences


def _sentence(fields: Fields, keys: SentenceKeys, asked: Asked, place: str) -> Sentence:
    id_, words = as_spelling(fields.get(keys.id), "id"), _words(fields, keys)
    if words is None and not keys.text:
        raise BadRecord(f"{missing(asked.words or 'text', fields)}. Name it with --text_columns.")
    tags = None if words is None else _tags(fields, keys, asked)
    if words is None or (tags is None and isinstance(fields.get(keys.text), str)):
        text = as_text(fields[keys.text], "text")
        spans = _spans(fields, keys, asked, text)
        if spans is not None or words is None:
            return _with_spans(Sentence(id_, text, None, place), spans)
    if tags is None and any(map(has_spans, fields.values())):
        raise BadRecord("has spans, but no 'text' whose characters they could count")
    if tags is not None and len(tags) != len(words):
        raise BadRecord(f"has {len(words)} tokens and {len(tags)} tags")
    return from_words(id_, words, tags, place)


def _words(fields: Fields, keys: SentenceKeys) -> list[str] | None:
    """None where the record does not cut its text into words that could have tags."""
    words = structure_in(fields.get(keys.words or keys.text))
    is_text = keys.words in (None, keys.text)
    if isinstance(words, str):
        return None if is_text and not spelled_tags(fields.get(keys.labels)) else words.split()
    if words is None or (is_text and not isinstance(words, list)):
        return None
    if keys.text and any(isinstance(word, dict) for word in as_list(words, "tokens")):
        return None  # Prodigy's tokens only repeat its text
    return [as_text(word, "tokens") for word in as_list(words, "tokens")]


def _tags(fields: Fields, keys: SentenceKeys, asked: Asked) -> list[str] | None:
    """The list under a name for labels, or else the record's only list of tags."""
    if not keys.labels:
        others = (structure_in(fields[key]) for key in fields if key not in keys)
        lists = [x for x in others if isinstance(x, list) and x and all(map(_is_tag, x))]
        return lists[0] if len(lists) == 1 and not asked.labels else None
    given = structure_in(fields[keys.labels])
    is_of_text = has_spans(given) or isinstance(given, dict) or (given == [] and keys.text)
    if given in (None, "") or is_of_text:
        return None
    tags = spelled_tags(given) or as_list(given, keys.labels)
    for tag in tags:
        if not _is_tag(tag):
            raise wrong_type(f"each of {keys.labels!r}", A_TAG, tag)
    return tags


def _is_tag(value: Any) -> bool:
    return isinstance(value, str) and is_tag(value)


def _spans(fields: Fields, keys: SentenceKeys, asked: Asked, text: str) -> list[MarkedSpan] | None:
    given = structure_in(fields.get(keys.labels))
    if keys.labels and (asked.labels or keys.labels == "label") and isinstance(given, dict):
        return list(_mentions(given))
    spans = spans_in(fields, text, asked.labels and (keys.labels or asked.labels))
    is_meant = asked.labels or keys.labels == "label" or has_spans(given, typed=False)
    if spans is None and given and is_meant:
        raise wrong_type(repr(keys.labels), _LABEL, given)
    return spans


def _mentions(label: Fields) -> Iterator[MarkedSpan]:
    for type_, mentions in label.items():
        for mention, places in as_object(mentions, "'label'", _LABEL).items():
            if not (mention.strip() and is_tag(f"B-{type_}")):
                raise BadRecord("'label' has an empty mention, or a type that is not a name")
            for place in as_list(places, mention):
                start, _ = as_range(place, f"each place of {mention!r}")
                yield MarkedSpan(start, mention, (type_,))


def _with_spans(sentence: Sentence, spans: list[MarkedSpan] | None) -> Sentence:
    """Spaces belong to no word, so an entity that kept them could never be predicted."""
    if spans is None:
        return sentence
    entities: set[Entity] = set()
    repair, text = "", sentence.text
    for start, mention, types, doubtful in spans:
        if not (types and all(is_tag(f"B-{type_}") for type_ in types)):
            raise BadRecord(f"the span {reprlib.repr(mention)} has no label that is a name")
        found = place_exactly(text, mention, start) or place_loosely(text, mention, start)
        if not found:
            raise BadRecord(f"the {types[0]} {mention!r} is not in the text")
        if found.repair or doubtful:
            repair = f"{mention!r} {found.repair}" if found.repair else f"the {DOUBTFUL}"
        entities.update(Entity(found.start, found.end, type_) for type_ in types)
    return sentence._replace(entities=tuple(sorted(entities)), repair=repair)
