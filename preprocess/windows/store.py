"""Windows in flat arrays, with the examples that they were made of."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Callable, Generic, Mapping, NamedTuple, Sequence, TypeVar

import numpy as np

from mrc_base.errors import UserError
from preprocess.files.tfrecords import ReadyWindow
from preprocess.windows.features import Draw, Features
from preprocess.windows.findings import Faults
from preprocess.windows.shape import WindowShape
from preprocess.windows.template import Segments
from tokenizations.runs import places_in_runs, run_bounds
from tokenizations.tokenizer import Tokenizer

Example = TypeVar("Example")


class Built(NamedTuple):
    """What a family makes of its examples, whether just now or in an entry of the cache."""

    arrays: Mapping[str, np.ndarray]
    report: dict[str, Any]
    load_examples: Callable[[], Sequence[Any]] = list
    faults: Faults = Faults()
    labels: Sequence[str] = ()


class Store(Features, Generic[Example]):
    def __init__(self, built: Built) -> None:
        self.arrays, self.report, self.faults = built.arrays, built.report, built.faults
        self.labels = tuple(built.labels)
        self._load_examples = lru_cache(maxsize=None)(built.load_examples)
        self.example_index = built.arrays["example_index"]  # of each window, in ascending order

    @property
    def examples(self) -> Sequence[Example]:
        """They are loaded on first use, since training needs none."""
        return self._load_examples()

    def ids(self) -> list[str]:
        examples = self._load_examples()
        return [examples[index].id for index in self.example_index.tolist()]


class RaggedStore(Store[Example]):
    """The windows' positions lie end to end, in input_ids, segment_ids and a family's arrays."""

    def __init__(self, built: Built) -> None:
        super().__init__(built)
        self.lengths = built.arrays["lengths"]
        self.bounds = run_bounds(self.lengths)

    def batch(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        return {
            "input_ids": self.padded("input_ids", windows, length, self.arrays["padding_id"][0]),
            "input_mask": (np.arange(length) < self.lengths[windows][:, None]).astype(np.int32),
            "segment_ids": self.padded("segment_ids", windows, length),
        }

    def padded(self, name: str, windows: Any, length: int, fill: int = 0) -> np.ndarray:
        """Int32 [B, length, ...] of an array that has a row for each position."""
        rows = self.bounds[windows][:, None] + np.arange(length)
        values = self.arrays[name].take(rows, axis=0, mode="clip").astype(np.int32)
        values[np.arange(length) >= self.lengths[windows][:, None]] = fill
        return values


def ragged_arrays(
    segments: Segments, table: np.ndarray, example_index: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """What a `RaggedStore` needs, and the row of the token table at each of its positions."""
    lengths = segments.lengths
    windows, positions = np.repeat(np.arange(len(lengths)), lengths), places_in_runs(lengths)
    rows = segments.rows_at(windows, positions)
    arrays = {
        "example_index": example_index,
        "lengths": lengths,
        "input_ids": table[rows],
        "segment_ids": segments.segment_ids(windows, positions),
        "padding_id": np.array([segments.template.padding]),
    }
    return arrays, rows


def ready_arrays(
    windows: Sequence[ReadyWindow], tokenizer: Tokenizer, shape: WindowShape
) -> dict[str, np.ndarray]:
    """What a `RaggedStore` needs, of windows that another program made for this model."""
    entries = len(tokenizer.vocabulary)
    for window in windows:
        if window.input_ids.max() >= entries:
            raise UserError(
                f"{window.source}: has the token id {window.input_ids.max()}, and the vocabulary "
                f"only {entries} entries. Use the model that the features were made for."
            )
        if len(window.input_ids) > shape.max_seq_length:
            raise UserError(
                f"{window.source}: has {len(window.input_ids)} tokens, and --max_seq_length is "
                f"{shape.max_seq_length}. Raise it: ready features are not cut."
            )
    return {
        "example_index": np.arange(len(windows)),
        "lengths": np.array([len(window.input_ids) for window in windows], np.int32),
        "input_ids": np.concatenate([window.input_ids for window in windows]),
        "segment_ids": np.concatenate([window.segment_ids for window in windows]).astype(bool),
        "padding_id": np.array([tokenizer.template.padding]),
    }
