"""Find, check and stream NVIDIA's HDF5 shards of masked windows, through the optional h5py."""

from __future__ import annotations

import hashlib
from collections import OrderedDict
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence, cast

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import sha256_of
from mrc_base.optional import require
from preprocess.pretraining.store import MaskedWindows
from preprocess.windows.features import INPUTS, Draw
from tokenizations.ragged import row_splits

# Other sizes would give other batches, and so change the runs that resume.
BLOCK_RECORDS, POOL_RECORDS = 2**13, 2**16

MASKS = ("masked_lm_positions", "masked_lm_ids")
NEXT = "next_sentence_labels"
FIELDS = (*INPUTS, *MASKS, NEXT)

_MAGIC = b"\x89HDF\r\n\x1a\n"
_SUFFIXES = (".hdf5", ".h5")  # so that a damaged shard is refused, and not ignored
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 18


class LazyArray:
    """An array that is too large to hold, whose items are looked up on demand."""

    def __init__(self, size: int, look_up: Callable[[np.ndarray], np.ndarray]) -> None:
        self._size, self._look_up = size, look_up

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int | slice | np.ndarray) -> np.ndarray:
        if isinstance(index, slice):
            index = np.arange(*index.indices(self._size))
        return self._look_up(np.ravel(index)).reshape(np.shape(index))


class Shards(MaskedWindows):
    """The records of shards, read in blocks, since a compressed shard is slow to read at random.

    An epoch shuffles the blocks, gathers them into pools, and shuffles the records of each pool.
    Unless `streamed`, every block stays in memory: evaluation reads by length, not by block.
    """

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
        self.lengths = cast(np.ndarray, LazyArray(size, lambda each: self._column("lengths", each)))

        # As in `at_most`, window w is record w * total // size.
        self._shard_of_block: list[tuple[Path, int]] = []  # with the number of its first record
        starts = []
        for path, first, count in zip(paths, row_splits(counts).tolist(), counts):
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

    def fields(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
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
            rng = np.random.RandomState([seed, epoch, pool])
            return rng.permutation(np.concatenate(windows))

        def look_up(indices: np.ndarray) -> np.ndarray:
            windows = np.zeros(len(indices), np.int64)
            for pool, places, rows in _by_run(bounds, indices):
                windows[places] = shuffled(pool)[rows]
            return windows

        return cast(np.ndarray, LazyArray(len(self), look_up))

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
    """Return a shard's size and time of change, since it is too large to hash at each read."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _by_run(
    bounds: np.ndarray, indices: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Group `indices` by run. Yield each run, their places in `indices`, and those in the run."""
    runs = bounds.searchsorted(indices, side="right") - 1
    order = np.argsort(runs, kind="stable")
    numbers, firsts = np.unique(runs[order], return_index=True)
    for run, places in zip(numbers.tolist(), np.split(order, firsts[1:])):
        yield run, places, indices[places] - bounds[run]


def shard_shape(path: Path) -> tuple[int, int]:
    """Read from a shard's header its number of records and the most masks in one."""
    with _opened(path) as datasets:
        shapes = {name: tuple(dataset.shape or ()) for name, dataset in datasets.items()}
    tokens, masks = shapes[INPUTS[0]], shapes[MASKS[0]]
    if not (
        len(tokens) == len(masks) == 2
        and tokens[0] == masks[0]
        and all(shapes[name] == tokens for name in INPUTS)
        and shapes[MASKS[1]] == masks
        and shapes[NEXT] in [tokens[:1], (tokens[0], 1)]
    ):
        found = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise UserError(
            f"{path}: has {found}. The first three must be [records, length], the next two "
            "[records, masks], and the last [records]."
        )
    return masks[0], masks[1]


def read_records(
    path: Path, rows: np.ndarray, vocabulary_size: int, max_seq_length: int
) -> dict[str, np.ndarray]:
    """Read and check the ascending `rows`. The result has `lengths` in place of input_mask."""
    with _opened(path) as datasets:
        fields = {
            name: dataset[rows[0] : rows[-1] + 1][rows - rows[0]]
            for name, dataset in datasets.items()
        }
    for cause, wrong in _errors(fields, vocabulary_size, max_seq_length):
        if wrong.any():
            raise UserError(f"{path}, record {rows[np.argwhere(wrong)[0, 0]]}: {cause}")
    real, masked = fields["input_mask"] == 1, fields[MASKS[0]] > 0
    id_type = np.min_scalar_type(vocabulary_size)
    return {
        "input_ids": (fields["input_ids"] * real)[:, :max_seq_length].astype(id_type),
        "segment_ids": (fields["segment_ids"] * real)[:, :max_seq_length].astype(np.uint8),
        MASKS[0]: fields[MASKS[0]].astype(np.min_scalar_type(max_seq_length)),
        MASKS[1]: (fields[MASKS[1]] * masked).astype(id_type),
        NEXT: fields[NEXT].reshape(-1).astype(np.uint8),
        "lengths": real.sum(axis=1),
        "mask_counts": masked.sum(axis=1),
    }


def _errors(
    fields: Mapping[str, np.ndarray], vocabulary_size: int, max_seq_length: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each possible error with a mask of where it occurs. Padding is not checked."""

    def outside(name: str, limit: int | np.ndarray) -> np.ndarray:
        return (fields[name] < 0) | (fields[name] >= limit)

    mask = fields["input_mask"]
    lengths = (mask == 1).sum(axis=1, keepdims=True)
    real = np.arange(mask.shape[1]) < lengths
    yield "input_mask must be ones, then zeros", mask != real
    yield "input_mask has no ones", lengths == 0
    yield (
        f"is longer than --max_seq_length {max_seq_length}. This shard needs {mask.shape[1]}.",
        lengths > max_seq_length,
    )
    unknown_id = f"has an id outside the vocabulary of {vocabulary_size}. Was it made with another?"
    yield f"input_ids {unknown_id}", outside("input_ids", vocabulary_size) & real
    yield "segment_ids must be 0 or 1", outside("segment_ids", 2) & real
    yield "masked_lm_positions points outside the record's tokens", outside(MASKS[0], lengths)
    yield f"masked_lm_ids {unknown_id}", outside(MASKS[1], vocabulary_size) & (fields[MASKS[0]] > 0)
    yield f"{NEXT} must be 0 or 1", outside(NEXT, 2)


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, Any]]:
    h5py = require("h5py", f"{path}: reading HDF5")
    try:
        with h5py.File(path, "r") as file:
            datasets = {name: file.get(name) for name in FIELDS}
            for name, dataset in datasets.items():
                if not isinstance(dataset, h5py.Dataset):
                    raise UserError(f"{path}: has no {name}. A shard has {', '.join(FIELDS)}.")
                if dataset.dtype.kind not in "biu":
                    raise UserError(f"{path}: {name} is {dataset.dtype}, not whole numbers")
            yield datasets
    except (OSError, KeyError, RuntimeError) as error:  # h5py's ways to report damage
        raise UserError(f"{path}: cannot be read as HDF5: {error}") from None


def find_shards(paths: Sequence[str]) -> list[Path]:
    """List the shards that `paths` name, as files or as folders. Text files give none."""
    found = {path: _shards_at(Path(path)) for path in paths}
    others = [path for path, shards in found.items() if not shards]
    if others and len(others) < len(found):
        raise UserError(f"{others[0]}: is not an HDF5 shard, and shards cannot be mixed with text")
    return [shard for path in paths for shard in found[path]]


def origin_of(paths: Sequence[str]) -> str:
    """Return a short hash of these files' content, whatever their order."""
    return hashlib.sha256("".join(sorted(map(fingerprint_of, paths))).encode()).hexdigest()[:8]


def fingerprint_of(path: str) -> str:
    """Hash a text file whole, or 4 MiB of each shard, which is too large to read at start."""
    shards = _shards_at(Path(path))
    if not shards:
        return sha256_of(path)
    digest = hashlib.sha256()
    for shard in shards:
        try:
            size = shard.stat().st_size
            digest.update(f"{size}\n".encode())
            with shard.open("rb") as file:
                last = max(0, size - _SAMPLE_BYTES)
                for sample in range(min(_SAMPLES, size // _SAMPLE_BYTES + 1)):
                    file.seek(max(file.tell(), last * sample // (_SAMPLES - 1)))
                    digest.update(file.read(_SAMPLE_BYTES))
        except OSError as error:
            raise UserError(f"{shard}: cannot be read: {error.strerror}") from None
    return digest.hexdigest()


def _shards_at(path: Path) -> list[Path]:
    try:
        if not path.is_dir():
            return [path] if _is_shard(path) else []
        visible = (each for each in path.iterdir() if not each.name.startswith("."))
        shards = sorted(filter(_is_shard, visible))
    except OSError as error:
        raise UserError(f"{error.filename or path}: cannot be read: {error.strerror}") from None
    if not shards:
        raise UserError(f"{path}: holds no HDF5 shards. For text, name the files: {path}/*.txt")
    return shards


def _is_shard(path: Path) -> bool:
    if path.suffix in _SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
