"""Read sentences from JSON and tables: a text with spans, words with tags, or a word a row."""

from __future__ import annotations

import reprlib
from functools import lru_cache
from typing import Iterable, Iterator, NamedTuple

from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.files.annotations import (
    AMBIGUOUS_OFFSETS,
    BOOKKEEPING,
    MarkedSpan,
    has_spans,
    spans_in,
)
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
    normalize_name,
    structure_in,
    wrong_type,
)
from preprocess.ner.examples import Entity, Sentence, TagColumns, from_words
from preprocess.ner.tags import is_tag

_LABEL = "like {type: {mention: [[first, last]]}}, or a list of spans with labels"

A_TAG = "a name such as O or B-PER"


def sentences_in_records(records: Iterable[Record], name: str, asked: TagColumns) -> list[Sentence]:
    unused: set[str] = set()

    def sentence_of(value: object, place: str) -> Sentence:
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


def _sentence(fields: Fields, keys: SentenceKeys, asked: TagColumns, place: str) -> Sentence:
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
    """Read a record's words, or return None if its text is not split into words."""
    words = structure_in(fields.get(keys.words or keys.text))
    is_text = keys.words in (None, keys.text)
    if isinstance(words, str):
        return None if is_text and not split_tags(fields.get(keys.labels)) else words.split()
    if words is None or (is_text and not isinstance(words, list)):
        return None
    if keys.text and any(isinstance(word, dict) for word in as_list(words, "tokens")):
        return None  # Prodigy's tokens only repeat its text
    return [as_text(word, "tokens") for word in as_list(words, "tokens")]


def _tags(fields: Fields, keys: SentenceKeys, asked: TagColumns) -> list[str] | None:
    """Read the list in the label field, or else the record's only list of tags."""
    if not keys.labels:
        others = (structure_in(fields[key]) for key in fields if key not in keys)
        lists = [x for x in others if isinstance(x, list) and x and all(map(_is_tag, x))]
        return lists[0] if len(lists) == 1 and not asked.labels else None
    given = structure_in(fields[keys.labels])
    is_of_text = has_spans(given) or isinstance(given, dict) or (given == [] and keys.text)
    if given in (None, "") or is_of_text:
        return None
    tags = split_tags(given) or as_list(given, keys.labels)
    for tag in tags:
        if not _is_tag(tag):
            raise wrong_type(f"each of {keys.labels!r}", A_TAG, tag)
    return tags


def _is_tag(value: object) -> bool:
    return isinstance(value, str) and is_tag(value)


def _spans(
    fields: Fields, keys: SentenceKeys, asked: TagColumns, text: str
) -> list[MarkedSpan] | None:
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
    """Add entities, without surrounding spaces, which a model could never predict."""
    if spans is None:
        return sentence
    entities: set[Entity] = set()
    repair, text = "", sentence.text
    for start, mention, types, ambiguous in spans:
        if not (types and all(is_tag(f"B-{type_}") for type_ in types)):
            raise BadRecord(f"the span {reprlib.repr(mention)} has no label that is a name")
        found = place_exactly(text, mention, start) or place_loosely(text, mention, start)
        if not found:
            raise BadRecord(f"the {types[0]} {mention!r} is not in the text")
        if found.repair or ambiguous:
            repair = f"{mention!r} {found.repair}" if found.repair else f"the {AMBIGUOUS_OFFSETS}"
        entities.update(Entity(found.start, found.end, type_) for type_ in types)
    return sentence._replace(entities=tuple(sorted(entities)), repair=repair)


def with_words_joined(records: Iterable[Record], asked: TagColumns) -> Iterator[Record]:
    """Join rows of one word into sentences, which end at a new id or an empty row."""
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


def split_tags(value: object) -> list[str]:
    """Split a text such as "B-PER I-PER O" into tags. "B-Vitamin B" is a single tag."""
    if not isinstance(value, str):
        return []
    tags = value.split()
    if tags and all(map(is_tag, tags)) and not (len(tags[0]) > 1 and tags[1:] in (["B"], ["E"])):
        return tags
    return [value.strip()] if tags and is_tag(value.strip()) else []


def _word_key(fields: Fields, keys: SentenceKeys) -> str | None:
    """Return the key of a row's single word, or None if it is not such a row."""
    key = keys.words or keys.text
    word, label = structure_in(fields.get(key)), structure_in(fields.get(keys.labels))
    tags = split_tags(label)
    if len(tags) == 1:
        is_word = keys.words or keys.sentence or not keys.id
    else:
        is_word = not (tags or keys.text or isinstance(label, list) or isinstance(word, list))
    return key if is_word and isinstance(fields.get(key), (str, int)) else None


def _tag(value: object, place: str) -> str:
    if not (isinstance(value, str) and is_tag(value.strip())):
        raise UserError(f"{place}: {wrong_type('the tag', A_TAG, value)}")
    return value.strip()


class SentenceKeys(NamedTuple):
    """A record's key for each field, or None where it has none."""

    id: str | None
    sentence: str | None  # which sentence a row of one word belongs to
    text: str | None
    words: str | None
    labels: str | None


# Where a record has several of a field's names, the earliest counts.
_SYNONYMS = SentenceKeys(
    id="id",
    sentence="sentence_id sent_id sentence_idx sentence_number sentence",
    text="text",
    words="tokens words token word",
    labels="ner_tags tags ner_tag tag ner label labels entities spans",
)


def named(asked: TagColumns) -> TagColumns:
    """Drop column numbers, which a model may have saved from CoNLL files and name no field."""
    return TagColumns(*(None if name is None or name.isdecimal() else name for name in asked))


@lru_cache(maxsize=256)
def keys_among(names: tuple[str, ...], asked: TagColumns) -> SentenceKeys:
    known = {**{normalize_name(name): name for name in names}, **{name: name for name in names}}
    words, labels = named(asked)

    def first_of(given: str | None, synonyms: str | None) -> str | None:
        wanted = [given] if given else str(synonyms).split()
        return next(
            filter(None, (known.get(x) or known.get(normalize_name(x) or x) for x in wanted)), None
        )

    return SentenceKeys(*map(first_of, (None, None, words, words, labels), _SYNONYMS))


def is_header(asked: TagColumns, names: tuple[str, ...]) -> bool:
    """Check for two known names, since "text" alone may be a word of CoNLL or of prose."""
    keys = keys_among(names, asked)
    has_more = keys.labels or keys.id or keys.sentence or "annotation_id" in names
    return bool((keys.text or keys.words) and has_more) and not any(map(is_tag, names))
