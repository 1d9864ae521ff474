"""Read sentences from files, each in the layout that its content shows."""

from __future__ import annotations

from typing import Sequence

from mrc_base.files import PathLike
from preprocess.files.examples import one_from_each, read_examples, with_unique_ids
from preprocess.files.json_text import is_json, json_records
from preprocess.files.opening import BYTE_ORDER_MARK, DataFile
from preprocess.ner.columns import has_tags, tagged_sentences, untagged_sentences
from preprocess.ner.examples import Sentence
from preprocess.ner.objects import sentence_of
from preprocess.ner.tags import BIO, chunks_of, parse, scheme_of, tags_of


def read_sentences(paths: Sequence[PathLike], encoding: str | None = None) -> list[Sentence]:
    return with_unique_ids(read_examples(paths, encoding, _in_file, "sentences"), "sentences")


def _in_file(file: DataFile) -> list[Sentence]:
    # Columns go first, since their first word may be a bracket.
    tagged = has_tags(file.head().splitlines())
    if is_json(file) and not tagged:
        sentences = one_from_each(json_records(file), sentence_of)
    else:
        lines = [line.rstrip("\r\n") for line in file.text()]
        lines[0] = lines[0].lstrip(BYTE_ORDER_MARK)
        sentences = (tagged_sentences if tagged else untagged_sentences)(lines, file.name)
    return _with_repairs(list(sentences))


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
