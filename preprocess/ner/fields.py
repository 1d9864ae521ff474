"""The names that a sentence's fields go by, in JSON and in tables."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from preprocess.files.records import normalize_name
from preprocess.ner.examples import Asked
from preprocess.ner.tags import is_tag


class SentenceKeys(NamedTuple):
    """What a record calls each field; None where it has none."""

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


def named(asked: Asked) -> Asked:
    """A number, which a model may remember from CoNLL files, names no field."""
    return Asked(*(None if name is None or name.isdecimal() else name for name in asked))


@lru_cache(maxsize=256)
def keys_among(names: tuple[str, ...], asked: Asked) -> SentenceKeys:
    known = {**{normalize_name(name): name for name in names}, **{name: name for name in names}}
    words, labels = named(asked)

    def first_of(given: str | None, synonyms: str | None) -> str | None:
        wanted = [given] if given else str(synonyms).split()
        return next(filter(None, (known.get(x) or known.get(normalize_name(x) or x) for x in wanted)), None)

    return SentenceKeys(*map(first_of, (None, None, words, words, labels), _SYNONYMS))


def is_header(asked: Asked, names: tuple[str, ...]) -> bool:
    """One known name is not enough: "text" may be a word of CoNLL, or stand in prose."""
    keys = keys_among(names, asked)
    has_more = keys.labels or keys.id or keys.sentence or "annotation_id" in names
    return bool((keys.text or keys.words) and has_more) and not any(map(is_tag, names))
