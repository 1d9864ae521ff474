"""Texts or pairs of texts, each with a label: CLUE's JSON Lines, GLUE's TSV, and any table."""

from __future__ import annotations

import csv
import re
from functools import lru_cache, partial
from typing import IO, Any, Iterable, Iterator, NamedTuple, Sequence

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from preprocess.files import tables
from preprocess.files.fields import BadRecord, as_spelling, folded, wrong_type
from preprocess.files.ids import renamed_apart
from preprocess.files.streams import printable_name, text_head
from preprocess.files.tfrecords import ReadyRecord, are_tfrecords, read_tfrecords
from preprocess.reading.questions import open_records
from preprocess.reading.records import Record, flattened

# Compared without case, spaces or punctuation. Where a record has several, the earliest counts.
_TEXTS = (
    *("sentence1 sentence2", "question1 question2", "1_string 2_string", "text1 text2"),
    *("text_a text_b", "premise hypothesis", "question sentence", "sentence", "text"),
)
_LABELS = "label gold_label is_duplicate quality category class"
_IDS = "id idx index guid"
_SURROGATE = re.compile("[\ud800-\udfff]")


class Text(NamedTuple):
    id: str  # its own, or else its number from 0, counted through the files
    parts: tuple[str, ...]  # one text or two; none where it came as `ready` features
    label: str | None = None
    source: str = ""
    ready: ReadyRecord | None = None


class Columns(NamedTuple):
    """What a record calls its fields. Those that the user leaves out are looked for."""

    texts: tuple[str, ...] = ()
    label: str | None = None
    id: str | None = None


def read_texts(
    paths: Sequence[PathLike], asked: Columns, encoding: str | None = None
) -> list[Text]:
    if len(asked.texts) > 2:
        raise UserError(f"--text_columns takes one column or a pair, not {len(asked.texts)}")
    if are_tfrecords(paths):
        return [_from_features(record) for record in read_tfrecords(paths, per_position=False)]
    texts: list[Text] = []
    for path in paths:
        before = len(texts)
        with open_records(path, encoding, partial(_table_records, asked=asked)) as records:
            for place, fields in flattened(records):
                try:
                    texts.append(_text(fields, asked, str(len(texts)), place))
                except BadRecord as error:
                    raise UserError(f"{place}: {error}") from None
        if len(texts) == before:
            raise UserError(f"{printable_name(path)}: holds no examples")
    odd = next((text for text in texts if len(text.parts) != len(texts[0].parts)), None)
    if odd:
        raise UserError(
            f"{odd.source}: has {len(odd.parts)} text(s), and {texts[0].source} has "
            f"{len(texts[0].parts)}. Single texts and pairs cannot be mixed."
        )
    return renamed_apart(texts, "examples")


def _from_features(record: ReadyRecord) -> Text:
    number = -1 if record.label_ids is None else record.label_ids[0]
    return Text(record.id, (), str(number) if number >= 0 else None, record.source, record)


def _text(fields: Any, asked: Columns, number: str, source: str) -> Text:
    if not isinstance(fields, dict):
        raise wrong_type("an example", "an object", fields)
    columns = _columns_among(tuple(fields), asked)
    if not columns.texts:
        raise BadRecord(_no_text(fields, asked))

    def spelling(column: str | None) -> str:
        value = fields.get(column)
        spelled = str(value).lower() if type(value) is bool else as_spelling(value, str(column))
        return _SURROGATE.sub("\ufffd", spelled)

    label = spelling(columns.label).strip() or None
    name = spelling(columns.id).strip() or number
    return Text(name, tuple(map(spelling, columns.texts)), label, source)


@lru_cache(maxsize=256)
def _columns_among(names: tuple[str, ...], asked: Columns) -> Columns:
    known = {**{folded(name): name for name in names}, **{name: name for name in names}}

    def found(words: Sequence[str]) -> list[str | None]:
        return [known.get(word) or known.get(folded(word) or word) for word in words]

    choices = map(found, [asked.texts] if asked.texts else map(str.split, _TEXTS))
    texts = next((tuple(filter(None, choice)) for choice in choices if all(choice)), ())
    label, id_ = (
        next((name for name in found(words) if name and name not in texts), None)
        for words in ([asked.label] if asked.label else _LABELS.split(), _IDS.split())
    )
    return Columns(texts, label, id_ if id_ != label else None)


def _no_text(names: Iterable[str], asked: Columns) -> str:
    wanted = " and ".join(map(repr, asked.texts)) or "'text', 'sentence' or a known pair"
    has = ", ".join(repr(name[:30]) for name in list(names)[:20])
    return f"lacks {wanted} (it has {has}). Name the text with --text_columns."


def _table_records(text: IO[str], name: str, asked: Columns) -> Iterator[Record]:
    header = _find_header(text, name, asked)
    columns = _columns_among(header.names, asked)
    tables.refuse_twin_columns(header, [*columns.texts, columns.label, columns.id], name)
    yield from tables.rows_by_column(text, header, _quoting(text, header, name), name)


def _find_header(text: IO[str], name: str, asked: Columns) -> tables.Header:
    # The separator that gives most columns goes first: split at a comma, ";text" passes for "text".
    headers = [header for header in tables.possible_headers(text) if header.names]
    headers.sort(key=lambda header: (header.line, -len(header.names)))
    for header in headers:
        if _columns_among(header.names, asked).texts:
            return header
    names = headers[0].names if headers else [text_head(text)]
    raise UserError(f"{name}: the header row {_no_text(names, asked)}")


def _quoting(text: IO[str], header: tables.Header, name: str) -> int:
    """In GLUE's TSV a quote is text. Writers that quote also double quotes, or quote the header."""
    if header.separator != "\t":
        return csv.QUOTE_MINIMAL
    full, quoted = {len(header.names)}, tables.widths(text, header, csv.QUOTE_MINIMAL, name)
    if quoted is not None and tables.widths(text, header, csv.QUOTE_NONE, name) != full:
        return csv.QUOTE_MINIMAL
    if quoted != full:
        return csv.QUOTE_NONE
    text.seek(0)
    quotes = ('""' in line or (n == header.line and '"' in line) for n, line in enumerate(text, 1))
    return csv.QUOTE_MINIMAL if any(quotes) else csv.QUOTE_NONE
