"""`read` and `featurize` for a task with one text, or a pair of texts, in each example."""

from __future__ import annotations

import csv
from dataclasses import replace
from functools import partial
from typing import Callable, Iterator, Mapping, Sequence

import numpy as np

from mrc.settings import Settings
from mrc.tasks.base import E, Example
from mrc.tasks.splits import warn_of_truncation, warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from preprocess.classify.examples import Text
from preprocess.classify.store import build_windows
from preprocess.files.examples import one_from_each, read_examples, records_in, with_unique_ids
from preprocess.files.opening import DataFile
from preprocess.files.read_once import read_once
from preprocess.files.records import BadRecord, Record, as_object, missing, without_surrogates
from preprocess.files.tables import find_table
from preprocess.windows.features import Draw, Features
from preprocess.windows.store import FeatureData, RaggedStore
from tokenizations.tokenizer import Tokenizer


def read_records(
    files: Sequence[str], settings: Settings, parse: Callable[[JsonObject, str], E]
) -> list[E]:
    """Read JSON, JSON Lines, CSV, TSV or Parquet files, and `parse` each record into an example.

    `parse` also gets the record's file and line, for the example's `source`. A KeyError,
    TypeError or ValueError in it is reported with that place. An empty id becomes a number.
    """

    def example_of(value: object, source: str) -> E:
        record = as_object(value, "an example")
        try:
            return parse(record, source)
        except KeyError as error:
            raise BadRecord(missing(error.args[0], record)) from None
        except (TypeError, ValueError) as error:
            raise BadRecord(str(error)) from None

    def in_file(file: DataFile) -> Iterator[E]:
        return one_from_each(records_in(file, _table_records), example_of)

    read = partial(read_examples, files, settings.encoding, in_file, "examples")
    return with_unique_ids(read_once(files, (parse, settings.encoding), read), "examples")


def text_features(
    examples: Sequence[Example],
    texts: Sequence[Sequence[str]],
    tokenizer: Tokenizer,
    settings: Settings,
    **labels: Sequence[float],
) -> Features:
    """Make a window of each example's one or two `texts`, truncated to --max_seq_length.

    Each of the `labels` has a value for every example, and becomes a field of the batches. Give
    any number, such as 0, for an example without a label.
    """
    inputs = []
    for example, parts in zip(examples, texts):
        if isinstance(parts, str) or len(parts) != len(texts[0]) or len(parts) not in (1, 2):
            raise UserError(f"{example.source}: all texts must be lists of one, or all of two")
        if not all(isinstance(part, str) for part in parts):
            raise UserError(f"{example.source}: a text must be a string")
        inputs.append(Text(example.id, tuple(map(without_surrogates, parts)), None, example.source))
    built = build_windows(inputs, tokenizer, window_shape(settings))
    where = examples[0].source.rpartition(", ")[0] or "input"
    warn_of_truncation(where, built.report["truncated"], settings)
    warn_of_unknown_tokens(where, built.report["unknown_token_share"])
    return _LabelledTexts(built._replace(load_examples=lambda: examples), labels)


class _LabelledTexts(RaggedStore[Example]):
    def __init__(self, built: FeatureData, labels: Mapping[str, Sequence[float]]) -> None:
        super().__init__(built)
        arrays = {name: np.asarray(values) for name, values in labels.items()}
        self._fields = {
            name: array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
            for name, array in arrays.items()
        }

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        labels = {name: values[windows] for name, values in self._fields.items()}
        return {**super().batch(windows, length), **labels}


def _table_records(file: DataFile) -> Iterator[Record]:
    table = find_table(file, any)
    if not table:
        raise UserError(f"{file.name}: is not JSON, Parquet, or a table with a header row")
    if len(table.names) == 1 and table.widths(csv.QUOTE_MINIMAL) != {1}:
        table = replace(table, separator="\t")  # so its commas are text
    table.refuse_duplicate_columns(table.names)
    return table.records(table.likely_quoting())
