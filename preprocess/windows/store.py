"""Windows in flat arrays, with their examples and the issues that were found in them."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Callable, Generic, Mapping, NamedTuple, Sequence, TypeVar

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from preprocess.files.records import Identified
from preprocess.files.tfrecords import PretokenizedWindow
from preprocess.windows.features import Draw, Features
from preprocess.windows.shape import WindowShape
from tokenizations.ragged import ragged_range, row_splits
from tokenizations.template import Template
from tokenizations.tokenizer import Tokenizer

_FAULTS_SHOWN = 5

# A token table has a row for each token of the text, below one for each special token.
PAD_ROW, FIRST_ROW, SEPARATOR_ROW, FIRST_TEXT_ROW = range(4)

Example = TypeVar("Example")


class FaultSummary(NamedTuple):
    """A summary of the labels that were repaired or dropped, which --strict refuses."""

    examples: int = 0  # how many have a fault
    first_few: Sequence[str] = ()  # a line for each of the first examples
    first_of_kind: Mapping[str, str] = {}  # the source and cause of each kind's first case
    causes: Mapping[str, Sequence[str]] = {}  # all of each example's, by its id

    def refuse(self, noun: str) -> None:
        """Raise --strict's error if any label was repaired or could not be used."""
        if self.examples:
            lines = [f"--strict: {self.examples} {noun}(s) would be repaired or dropped:"]
            lines += [f"  {line}" for line in self.first_few]
            if self.examples > len(self.first_few):
                lines.append(f"  and {self.examples - len(self.first_few)} more")
            raise UserError("\n".join([*lines, "Repair the data, or leave out --strict."]))


class IssueCollector:
    """Collects the issues of examples, by kind and index, for a store's report."""

    def __init__(self, examples: Sequence[Identified], kinds: Sequence[str]) -> None:
        self._examples = examples
        self._found: dict[str, list[tuple[int, str]]] = {kind: [] for kind in kinds}
        self._causes: dict[int, list[str]] = {}

    def note(self, kind: str, index: int, cause: str = "") -> None:
        """Count a case under `kind`. Giving a cause makes it an error under --strict."""
        self._found[kind].append((index, cause))
        if cause:
            self._causes.setdefault(index, []).append(cause)

    def note_where(
        self, kind: str, is_case: Sequence[bool] | np.ndarray | np.bool_, cause: str = ""
    ) -> None:
        """Count a case for each example at which `is_case` is true."""
        for index in np.flatnonzero(is_case).tolist():
            self.note(kind, index, cause)

    def counts(self) -> dict[str, int]:
        return {kind: len(cases) for kind, cases in self._found.items()}

    def ids(self) -> dict[str, list[str]]:
        return {
            f"{kind}_ids": list(dict.fromkeys(self._examples[index].id for index, _ in cases))
            for kind, cases in self._found.items()
        }

    def faults(self) -> FaultSummary:
        examples, causes = self._examples, self._causes
        shown = sorted(causes)[:_FAULTS_SHOWN]
        firsts = {kind: cases[0] for kind, cases in self._found.items() if cases and cases[0][1]}
        return FaultSummary(
            len(causes),
            [f"{examples[n].source} (id {examples[n].id}): {causes[n][0]}" for n in shown],
            {kind: f"{examples[n].source}: {cause}" for kind, (n, cause) in firsts.items()},
            {examples[n].id: causes[n] for n in causes},
        )


def unknown_share(ids: np.ndarray, tokenizer: Tokenizer, special_tokens: int = 0) -> float:
    """Return the share of unknown tokens in `ids`, not counting `special_tokens` of them."""
    unknown = int(np.count_nonzero(ids == tokenizer.template.unknown))
    return unknown / max(len(ids) - special_tokens, 1)


def token_table(text_ids: np.ndarray, template: Template) -> np.ndarray:
    """Build the table of ids that `Segments` points into: special tokens, then the text's."""
    special_ids = [template.padding, template.first, template.separator]
    return np.concatenate([np.array(special_ids, np.int32), text_ids])


class Segments:
    """Windows as runs of rows in a token table.

    `firsts` and `sizes` have an array for each segment, with an entry for each window.
    The methods take windows and positions that broadcast together.
    """

    def __init__(
        self, template: Template, firsts: Sequence[np.ndarray], sizes: Sequence[np.ndarray]
    ) -> None:
        self.template, self.firsts, self.sizes = template, firsts, sizes
        self.begins = template.segment_begins(sizes)
        self.lengths = np.asarray(sum(sizes) + template.special_positions(len(sizes)), np.int32)

    def grids(self, windows: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each position's row in the token table and its segment id, both [n, length]."""
        column, positions = np.asarray(windows, np.intp)[:, None], np.arange(length, dtype=np.int32)
        if self.lengths[column].max(initial=0) > length:
            raise ValueError(f"a window does not fit in {length} positions")
        return self.rows_at(column, positions), self.segment_ids(column, positions)

    def inputs(self, table: np.ndarray, windows: np.ndarray, length: int) -> dict[str, np.ndarray]:
        """Make the input_ids, input_mask and segment_ids of a batch."""
        rows, segment_ids = self.grids(windows, length)
        return {
            "input_ids": table.take(rows).astype(np.int32),
            "input_mask": (rows != PAD_ROW).astype(np.int32),
            "segment_ids": segment_ids.astype(np.int32),
        }

    def rows_at(self, windows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        rows = np.where(positions < self.lengths[windows], SEPARATOR_ROW, PAD_ROW)
        np.copyto(rows, FIRST_ROW, where=positions == 0)
        for first, size, begin in zip(self.firsts, self.sizes, self.begins):
            place = positions - begin[windows]
            np.copyto(rows, first[windows] + place, where=(place >= 0) & (place < size[windows]))
        return rows

    def segment_ids(self, windows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Mark a second segment and its closing separator, if the template gives them type 1."""
        has_types = len(self.begins) > 1 and self.template.second_type
        begins = self.begins[1] if has_types else self.lengths
        return (begins[windows] <= positions) & (positions < self.lengths[windows])


class FeatureData(NamedTuple):
    """The arrays and report of featurized examples, freshly built or loaded from the cache."""

    arrays: Mapping[str, np.ndarray]
    report: JsonObject
    load_examples: Callable[[], Sequence[Any]] = list
    faults: FaultSummary = FaultSummary()
    labels: Sequence[str] = ()


class Store(Features, Generic[Example]):
    def __init__(self, built: FeatureData) -> None:
        self.arrays, self.report, self.faults = built.arrays, built.report, built.faults
        self.labels = tuple(built.labels)
        self._load_examples = lru_cache(maxsize=None)(built.load_examples)
        self.example_index = built.arrays["example_index"]  # of each window, in ascending order

    @property
    def examples(self) -> Sequence[Example]:
        """The examples, loaded on first use, since training needs none."""
        return self._load_examples()

    def ids(self) -> list[str]:
        examples = self._load_examples()
        return [examples[index].id for index in self.example_index.tolist()]


class RaggedStore(Store[Example]):
    """Windows stored end to end without padding, in input_ids, segment_ids and other arrays."""

    def __init__(self, built: FeatureData) -> None:
        super().__init__(built)
        self.lengths = built.arrays["lengths"]
        self.bounds = row_splits(self.lengths)

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        return {
            "input_ids": self.padded("input_ids", windows, length, self.arrays["padding_id"][0]),
            "input_mask": (np.arange(length) < self.lengths[windows][:, None]).astype(np.int32),
            "segment_ids": self.padded("segment_ids", windows, length),
        }

    def padded(self, name: str, windows: np.ndarray, length: int, fill: int = 0) -> np.ndarray:
        """Gather and pad a per-position array to int32 [B, length, ...]."""
        rows = self.bounds[windows][:, None] + np.arange(length)
        values = self.arrays[name].take(rows, axis=0, mode="clip").astype(np.int32)
        values[np.arange(length) >= self.lengths[windows][:, None]] = fill
        return values


def ragged_arrays(
    segments: Segments, table: np.ndarray, example_index: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Build a `RaggedStore`'s arrays, and give each position's row in the token table."""
    lengths = segments.lengths
    windows, positions = np.repeat(np.arange(len(lengths)), lengths), ragged_range(lengths)
    rows = segments.rows_at(windows, positions)
    arrays = {
        "example_index": example_index,
        "lengths": lengths,
        "input_ids": table[rows],
        "segment_ids": segments.segment_ids(windows, positions),
        "padding_id": np.array([segments.template.padding]),
    }
    return arrays, rows


def pretokenized_arrays(
    windows: Sequence[PretokenizedWindow], tokenizer: Tokenizer, shape: WindowShape
) -> dict[str, np.ndarray]:
    """Check pretokenized windows against the model, and build a `RaggedStore`'s arrays."""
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
