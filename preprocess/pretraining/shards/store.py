"""Stream shards in bounded memory.

A compressed shard is slow to read at random, so records are read in blocks. An epoch shuffles the
blocks, gathers them into pools, and shuffles the records of each pool.
"""

from __future__ import annotations

from collections import OrderedDict
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence, cast

import numpy as np

from mrc_base.errors import UserError
from preprocess.pretraining.masked import MaskedWindows
from preprocess.pretraining.shards.files import MASKS, NEXT, read_records, shard_shape
from preprocess.windows.features import Draw
from tokenizations.runs import run_bounds

# Other sizes would give other batches, and so change the runs that resume.
BLOCK_RECORDS, POOL_RECORDS = 2**13, 2**16


class Computed:
    """Stands in for an array that is too large to hold."""

    def __init__(self, size: int, look_up: Callable[[np.ndarray], np.ndarray]) -> None:
        self._size, self._look_up = size, look_up

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> np.ndarray:
        if isinstance(index, slice):
            index = np.arange(*index.indices(self._size))
        return self._look_up(np.ravel(index)).reshape(np.shape(index))


class Shards(MaskedWindows):
    """Unless `streamed`, every block stays in memory: evaluation reads by length, not by block."""

    def __init__(
        self,
        paths: Sequence[Path],
        vocabulary: Sequence[str],
        max_seq_length: int,
        streamed: bool,
        limit: int | None = None,
    ) -> None:
        self._states = {path: _state_of(path) for path in paths}
        counts, widths = zip(*map(shard_shape, paths))
        self._records = total = sum(counts)
        if not total:
            raise UserError(f"{paths[0]}: neither this shard nor any other holds a record")
        self.vocabulary, self.most_masks = vocabulary, max(1, *widths)
        self.report = {"shards": len(paths), "records": total}
        self._max_seq_length, size = max_seq_length, min(limit or total, total)
        self.lengths = cast(np.ndarray, Computed(size, lambda each: self._column("lengths", each)))

        # As in `at_most`, window w is record w * total // size.
        self._shard_of_block: list[tuple[Path, int]] = []  # with the number of its first record
        starts = []
        for path, first, count in zip(paths, run_bounds(counts).tolist(), counts):
            for record in range(first, first + count, BLOCK_RECORDS):
                self._shard_of_block.append((path, first))
                starts.append(-(-record * size // total))
        self._bounds = np.array([*starts, size])
        self._held: OrderedDict[int, dict[str, np.ndarray]] = OrderedDict()
        self._held_records = 0
        # A batch may lie across two pools.
        self._most_held = 2 * (POOL_RECORDS + BLOCK_RECORDS) if streamed else size

    def mask_counts(self, windows: np.ndarray) -> np.ndarray:
        return self._column("mask_counts", windows)

    def fields(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        windows = np.asarray(windows)
        fields = self.blank_fields(self.lengths[windows], length)
        for block, places, rows in self._by_block(windows):
            fields[NEXT][places] = block[NEXT][rows]
            for name in ("input_ids", "segment_ids", *MASKS):
                values = block[name][rows, : fields[name].shape[1]]
                fields[name][places, : values.shape[1]] = values
        return fields

    def order(self, seed: int, epoch: int) -> np.ndarray:
        sizes = np.diff(self._bounds)
        pools: list[list[int]] = []
        ends = [0]
        for block in np.random.RandomState([seed, epoch]).permutation(len(sizes)):
            if not pools or ends[-1] - ends[-2] >= POOL_RECORDS:
                pools.append([])
                ends.append(ends[-1])
            pools[-1].append(block)
            ends[-1] += sizes[block]
        bounds = np.array(ends)

        @lru_cache(maxsize=2)
        def shuffled(pool: int) -> np.ndarray:
            windows = [np.arange(*self._bounds[block : block + 2]) for block in pools[pool]]
            chance = np.random.RandomState([seed, epoch, pool])
            return chance.permutation(np.concatenate(windows))

        def look_up(indices: np.ndarray) -> np.ndarray:
            windows = np.zeros(len(indices), np.int64)
            for pool, places, rows in _by_run(bounds, indices):
                windows[places] = shuffled(pool)[rows]
            return windows

        return cast(np.ndarray, Computed(len(self), look_up))

    def _column(self, name: str, windows: np.ndarray) -> np.ndarray:
        values = np.zeros(len(windows), np.int64)
        for block, places, rows in self._by_block(windows):
            values[places] = block[name][rows]
        return values

    def _by_block(
        self, windows: np.ndarray
    ) -> Iterator[tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]]:
        for number, places, rows in _by_run(self._bounds, windows):
            if number not in self._held:
                self._read(number)
            self._held.move_to_end(number)
            yield self._held[number], places, rows

    def _read(self, number: int) -> None:
        path, first_record = self._shard_of_block[number]
        windows = range(*self._bounds[number : number + 2])
        while self._held_records + len(windows) > self._most_held:
            self._held_records -= len(self._held.popitem(last=False)[1][NEXT])
        records, size = self._records, len(self)
        rows = np.array([window * records // size - first_record for window in windows])
        if _state_of(path) != self._states[path]:
            raise UserError(
                f"{path}: has changed or gone since this run began. "
                "Put it back, and run the same command again."
            )
        self._held[number] = read_records(path, rows, len(self.vocabulary), self._max_seq_length)
        self._held_records += len(windows)


def _state_of(path: Path) -> tuple[int, int] | None:
    """Shards are read all through training, and are too large to hash each time."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _by_run(
    bounds: np.ndarray, indices: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each run that holds some of `indices`, their places in `indices`, and those in the run."""
    runs = bounds.searchsorted(indices, side="right") - 1
    order = np.argsort(runs, kind="stable")
    numbers, firsts = np.unique(runs[order], return_index=True)
    for run, places in zip(numbers.tolist(), np.split(order, firsts[1:])):
        yield run, places, indices[places] - bounds[run]
