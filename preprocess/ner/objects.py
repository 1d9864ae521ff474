"""Sentences in JSON: CLUENER's text and offsets, or lists of tokens and tags."""

from __future__ import annotations

import re
from typing import Any, Iterator

from preprocess.files.records import (
    BadRecord,
    Fields,
    as_list,
    as_object,
    as_range,
    as_spelling,
    as_text,
    missing,
    wrong_type,
)
from preprocess.ner.examples import Entity, Sentence, from_words
from preprocess.ner.tags import is_tag

_LABEL = "like {type: {mention: [[first, last]]}}"


def sentence_of(value: Any, place: str) -> Sentence:
    fields = as_object(value, "a record")
    id_ = as_spelling(fields.get("id"), "id")
    if "tokens" in fields and "label" not in fields:
        words = [as_text(word, "tokens") for word in as_list(fields["tokens"], "tokens")]
        return from_words(id_, words, _tags(fields, len(words)), place)
    if "text" not in fields:
        raise BadRecord(missing("text", fields))
    text = as_text(fields["text"], "text")
    if fields.get("label") is None:
        return Sentence(id_, text, None, place)
    entities, repair = set(), ""
    for given, mention in _mentions(fields["label"]):
        entity = _placed(given, mention, text)
        if entity != given:
            repair = f"{mention!r} is not at [{given.start}, {given.end - 1}]"
        # Spaces belong to no word, so an entity that kept them could never be predicted.
        start = entity.end - len(mention.lstrip())
        entities.add(Entity(start, start + len(mention.strip()), entity.type))
    return Sentence(id_, text, tuple(sorted(entities)), place, repair=repair)


def _tags(fields: Fields, words: int) -> list[str] | None:
    name = "ner_tags" if "ner_tags" in fields else "tags"
    if fields.get(name) is None:
        return None
    tags = as_list(fields[name], name)
    for tag in tags:
        if not (isinstance(tag, str) and is_tag(tag)):
            raise wrong_type(f"each of {name!r}", "a name such as O or B-PER", tag)
    if len(tags) != words:
        raise BadRecord(f"has {words} tokens and {len(tags)} tags")
    return tags


def _mentions(label: Any) -> Iterator[tuple[Entity, str]]:
    for type_, mentions in as_object(label, "'label'", _LABEL).items():
        for mention, places in as_object(mentions, "'label'", _LABEL).items():
            if not (mention.strip() and is_tag(f"B-{type_}")):
                raise BadRecord("'label' has an empty mention, or a type that is not a name")
            for place in as_list(places, mention):
                yield Entity(*as_range(place, f"each place of {mention!r}"), type_), mention


def _placed(given: Entity, mention: str, text: str) -> Entity:
    """At the occurrence of its mention that is nearest to where the file puts it."""
    start = given.start
    if start < 0 or not text.startswith(mention, start):
        starts = [found.start() for found in re.finditer(re.escape(mention), text)]
        if not starts:
            raise BadRecord(f"the {given.type} {mention!r} is not in the text")
        start = min(starts, key=lambda each: abs(each - given.start))
    return Entity(start, start + len(mention), given.type)
