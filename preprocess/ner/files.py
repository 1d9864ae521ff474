"""Read sentences from files, each in the layout that its content shows."""

from __future__ import annotations

from typing import Sequence

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from preprocess.files.ids import renamed_apart
from preprocess.files.json_text import is_json, json_records
from preprocess.files.streams import (
    BYTE_ORDER_MARK,
    check_encoding_name,
    open_text,
    open_unpacked,
    printable_name,
    text_head,
)
from preprocess.ner.columns import has_tags, tagged_sentences, untagged_sentences
from preprocess.ner.records import json_sentences
from preprocess.ner.sentences import Sentence
from preprocess.ner.tags import BIO, chunks_of, parse, scheme_of, tags_of


def read_sentences(paths: Sequence[PathLike], encoding: str | None = None) -> list[Sentence]:
    """A sentence with no id of its own gets its number, counted from 0 through the files."""
    if encoding:
        check_encoding_name(encoding)
    sentences = [each for path in paths for each in _with_repairs(_read(path, encoding))]
    named = [each._replace(id=each.id or str(number)) for number, each in enumerate(sentences)]
    return renamed_apart(named, "sentences")


def _read(path: PathLike, encoding: str | None) -> list[Sentence]:
    name = printable_name(path)
    with open_unpacked(path, name) as stream, open_text(stream, name, encoding) as text:
        head = text_head(text)
        # Columns go first, since their first word may be a bracket.
        tagged = has_tags(head.splitlines())
        if is_json(head) and not tagged:
            sentences = list(json_sentences(json_records(text, name)))
        else:
            lines = [line.rstrip("\r\n") for line in text] or [""]
            lines[0] = lines[0].lstrip(BYTE_ORDER_MARK)
            sentences = list((tagged_sentences if tagged else untagged_sentences)(lines, name))
    if not sentences:
        raise UserError(f"{name}: holds no sentences")
    return sentences


def _with_repairs(sentences: list[Sentence]) -> list[Sentence]:
    """Note the tags that break their file's scheme. In IOB1, entities rightly begin with I."""
    scheme = scheme_of({tag for sentence in sentences for tag in sentence.tags})
    if scheme == BIO and not any(_opens_with_b(sentence.tags) for sentence in sentences):
        return sentences
    return [each._replace(repair=_fault(each, scheme)) if each.tags else each for each in sentences]


def _opens_with_b(tags: Sequence[str]) -> bool:
    """Whether a B stands where IOB1 has none: anywhere but after an entity of its own type."""
    parsed = [parse(tag) for tag in tags]
    pairs = zip([("", ""), *parsed], parsed)
    return any(role == "B" and type_ != earlier for (_, earlier), (role, type_) in pairs)


def _fault(sentence: Sentence, scheme: str) -> str:
    proper = tags_of(chunks_of(sentence.tags), len(sentence.tags), scheme)
    for number, (tag, meant) in enumerate(zip(sentence.tags, proper), 1):
        if parse(tag) != parse(meant):
            return f"word {number} has {tag}, which is read as {meant}"
    return ""
