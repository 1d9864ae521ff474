"""Read labelled texts or pairs of texts: CLUE's JSON Lines, GLUE's TSV, and any table."""

from __future__ import annotations

import reprlib
from functools import lru_cache, partial
from typing import Iterable, Iterator, NamedTuple, Sequence

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.log import log
from preprocess.classify.examples import Text, without_null_labels
from preprocess.files.annotations import BOOKKEEPING, accepted, has_spans
from preprocess.files.examples import one_from_each, read_examples, records_in, with_unique_ids
from preprocess.files.opening import DataFile
from preprocess.files.read_once import read_once
from preprocess.files.records import (
    BadRecord,
    Fields,
    Record,
    as_object,
    as_spelling,
    normalize_name,
    structure_in,
    without_surrogates,
)
from preprocess.files.tables import find_table
from preprocess.files.tfrecords import PretokenizedWindow, are_tfrecords, read_tfrecords

# Where a record has several of a field's names, the earliest counts.
_TEXTS = (
    *("sentence1 sentence2", "question1 question2", "1_string 2_string", "text1 text2"),
    *("text_a text_b", "premise hypothesis", "question sentence", "sentence", "text"),
)
_LABELS = "label gold_label is_duplicate quality category class sentiment choice"
_IDS = "id idx index guid"


class Columns(NamedTuple):
    """The names of a record's fields. Names that the user leaves out are detected."""

    texts: tuple[str, ...] = ()
    label: str | None = None
    id: str | None = None


def read_texts(
    paths: Sequence[PathLike],
    asked: Columns,
    encoding: str | None = None,
    labels: Sequence[str] = (),
) -> list[Text]:
    """Read the files in order. Ids come back unique. `labels` are a model's, if there is one."""
    if len(asked.texts) > 2:
        raise UserError(f"--text_columns takes one column or a pair, not {len(asked.texts)}")
    if are_tfrecords(paths):
        return [_from_features(window) for window in read_tfrecords(paths, per_position=False)]

    def in_file(file: DataFile) -> list[Text]:
        records = records_in(file, partial(_table_records, asked))
        names: set[tuple[str, ...]] = set()

        def text_of(value: object, source: str) -> Text:
            fields = _with_doccano_label(as_object(value, "an example"), asked)
            names.add(tuple(fields))
            return _text(asked, fields, source)

        texts = list(one_from_each(accepted(records, (*asked.texts, asked.label)), text_of))
        _warn_without_label_column(file, names, asked)
        return texts

    def read() -> list[Text]:
        return with_unique_ids(read_examples(paths, encoding, in_file, "examples"), "examples")

    texts = read_once(paths, ("texts", encoding, asked), read)
    odd = next((text for text in texts if len(text.parts) != len(texts[0].parts)), None)
    if odd:
        raise UserError(
            f"{odd.source}: has {len(odd.parts)} text(s), and {texts[0].source} has "
            f"{len(texts[0].parts)}. Single texts and pairs cannot be mixed."
        )
    return without_null_labels(texts, labels)


def _from_features(window: PretokenizedWindow) -> Text:
    number = -1 if window.label_ids is None else window.label_ids[0]
    return Text(window.id, (), str(number) if number >= 0 else None, window.source, window)


def _with_doccano_label(fields: Fields, asked: Columns) -> Fields:
    """Early doccano lists each user's choice, as in "annotations": [{"label": 4, "user": 1}]."""
    choices = structure_in(fields.get("annotations"))
    if not isinstance(choices, list) or has_spans(choices):
        return fields
    if not all(isinstance(choice, dict) and "label" in choice for choice in choices):
        return fields
    if (asked.label or _columns_among(tuple(fields), asked).label) not in (None, "annotations"):
        return fields
    labels = list(dict.fromkeys(_spelling(choice["label"], "label") for choice in choices))
    return {**fields, asked.label or "label": labels}


def _text(asked: Columns, fields: Fields, source: str) -> Text:
    columns = _columns_among(tuple(fields), asked)
    if not columns.texts:
        raise BadRecord(_no_text(fields, asked))
    id_, *parts = (_spelling(fields.get(name), name) for name in (columns.id, *columns.texts))
    label = _spelling(_only_label(fields.get(columns.label), columns.label), columns.label)
    return Text(id_.strip(), tuple(parts), label.strip() or None, source)


def _spelling(value: object, column: str | None) -> str:
    return without_surrogates(
        str(value).lower() if type(value) is bool else as_spelling(value, str(column))
    )


def _only_label(value: object, column: str | None) -> object:
    """Unwrap a label from the list that annotation tools keep it in."""
    value = structure_in(value)
    if isinstance(value, dict):
        value = value.get("choices", value)
    if not isinstance(value, list):
        return value
    if len(value) > 1:
        raise BadRecord(
            f"{column!r} lists {len(value)} labels, and several for one text are not supported"
        )
    return value[0] if value else None


def _warn_without_label_column(file: DataFile, names: set[tuple[str, ...]], asked: Columns) -> None:
    found = [_columns_among(each, asked) for each in names]
    used = {name for columns in found for name in (*columns.texts, columns.id)}
    unused = sorted({name for each in names for name in each if name} - used - BOOKKEEPING)
    if unused and not any(columns.label for columns in found):
        log.warning(
            f"{file.name}: no column is named {asked.label or 'label'!r}. If the labels are in one "
            f"of {reprlib.repr(unused)}, name it with --label_column."
        )


@lru_cache(maxsize=256)
def _columns_among(names: tuple[str, ...], asked: Columns) -> Columns:
    known = {**{normalize_name(name): name for name in names}, **{name: name for name in names}}

    def found(words: Sequence[str]) -> list[str | None]:
        return [known.get(word) or known.get(normalize_name(word) or word) for word in words]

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


def _table_records(asked: Columns, file: DataFile) -> Iterator[Record]:
    table = find_table(file, lambda names: _columns_among(names, asked).texts)
    if not table:
        first = find_table(file, bool)
        names = first.names if first else [file.head()]
        raise UserError(f"{file.name}: the header row {_no_text(names, asked)}")
    columns = _columns_among(table.names, asked)
    table.refuse_duplicate_columns([*columns.texts, columns.label, columns.id])
    return table.records(table.likely_quoting())
