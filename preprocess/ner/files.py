"""Read sentences from files, each in the layout that its content shows."""

from __future__ import annotations

from functools import partial
from typing import Iterator, Sequence

from mrc_base.files import PathLike
from preprocess.files.annotations import accepted
from preprocess.files.examples import read_examples, with_unique_ids
from preprocess.files.json_text import is_json, json_records
from preprocess.files.opening import BYTE_ORDER_MARK, DataFile
from preprocess.files.read_once import read_once
from preprocess.files.records import Record
from preprocess.files.tables import find_table, parquet_records
from preprocess.ner.conll import lines_end_in_tags, sentences_in_lines
from preprocess.ner.examples import DETECTED_COLUMNS, Sentence, TagColumns
from preprocess.ner.records import is_header, keys_among, sentences_in_records
from preprocess.ner.tags import BIO, chunks_of, parse, scheme_of, tags_of


def read_sentences(
    paths: Sequence[PathLike], encoding: str | None = None, asked: TagColumns = DETECTED_COLUMNS
) -> list[Sentence]:
    """Read the files in order. Ids come back unique."""

    def read() -> list[Sentence]:
        sentences = read_examples(paths, encoding, partial(_in_file, asked), "sentences")
        return with_unique_ids(sentences, "sentences")

    return read_once(paths, ("sentences", encoding, asked), read)


def _in_file(asked: TagColumns, file: DataFile) -> list[Sentence]:
    records = _records(file, asked)
    if records is not None:
        return _with_repairs(sentences_in_records(accepted(records), file.name, asked))
    lines = [line.rstrip("\r\n") for line in file.text()]
    lines[0] = lines[0].lstrip(BYTE_ORDER_MARK)
    return _with_repairs(list(sentences_in_lines(lines, file.name, asked)))


def _records(file: DataFile, asked: TagColumns) -> Iterator[Record] | None:
    """Return the file's records, or None if its fields have no names, as in CoNLL."""
    if file.is_parquet:
        return parquet_records(file)
    if is_json(file):  # though the first word of CoNLL's columns may be a bracket
        return None if lines_end_in_tags(file.head().splitlines()) else json_records(file)
    table = find_table(file, partial(is_header, asked))
    if not table:
        return None
    table.refuse_duplicate_columns(keys_among(table.names, asked))
    return table.records(table.likely_quoting(), with_gaps=True)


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
