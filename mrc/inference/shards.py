"""Keep a prediction's work on disk in checksummed shards, to save memory and to resume."""

from __future__ import annotations

import os
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import ContextManager, Iterable, Iterator, Mapping, Sequence, overload

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import remove, remove_drafts
from mrc_base.lock import Lock
from mrc_base.log import log
from preprocess.windows.dumps import structured, write_array
from preprocess.windows.entries import checksummed, is_intact

FORMAT = 2  # part of the name of the shards' folder: raise it when their layout changes
UNFINISHED, _LOCK, _OUTPUTS = "predict.unfinished", "lock", "outputs.npy"


@contextmanager
def shards_folder(output_dir: Path, identity: str) -> Iterator[Path]:
    """Lock a folder for the shards of this prediction, and remove it if the block succeeds."""
    folder = output_dir / UNFINISHED
    folder.mkdir(0o700, exist_ok=True)  # the files that they will replace may be private
    own = folder / f"shards-{identity}"
    with _lock(folder):
        try:
            remove_drafts(folder)
            for other in set(folder.glob("shards-*")) - {own}:
                log.warning(
                    f"{folder}: was for other input, models or settings, or of another release; "
                    "starting afresh"
                )
                remove(other)
            yield own
            remove(own)
        finally:
            with suppress(OSError):
                (folder / _LOCK).unlink()
                folder.rmdir()


def _lock(folder: Path) -> Lock:
    with suppress(BlockingIOError, FileNotFoundError), ExitStack() as held:
        lock = held.enter_context(Lock(folder / _LOCK, wait=False))
        # A prediction that has just ended has unlinked its lock, which then keeps nobody out.
        if os.fstat(lock.fileno()).st_nlink:
            held.pop_all()
            return lock
    raise UserError(
        f"{folder.parent}: another prediction is using this folder. "
        "Wait, or choose another --output_dir."
    )


def new_shard(shard: Path) -> ContextManager[Path]:
    """Give a temporary folder, which then becomes the shard atomically, with checksums."""
    return checksummed(shard, _key_of(shard))


def missing_shards(shards: Iterable[Path]) -> list[Path]:
    """Select the shards that are still to be computed. Report and remove damaged ones."""
    missing = [shard for shard in shards if not is_intact(shard, _key_of(shard))]
    damaged = [shard for shard in missing if os.path.lexists(shard)]
    if damaged:
        log.warning(
            f"{damaged[0].parent}: {len(damaged):,} stored shard(s) are damaged; "
            "computing them again"
        )
    for shard in damaged:
        remove(shard)
    return missing


def _key_of(shard: Path) -> str:
    """Name the prediction, the model or pass, and the shard's number, as its path does."""
    return "/".join(shard.parts[-3:])


def write_outputs(
    shard: Path, batches: Sequence[np.ndarray], computed: Sequence[Mapping[str, np.ndarray]]
) -> None:
    """Write an npy array for each batch, one after another, with a record for each window."""
    with new_shard(shard) as draft, (draft / _OUTPUTS).open("wb") as file:
        for windows, outputs in zip(batches, computed):
            write_array(file, structured(window=windows, **outputs))


class StoredOutputs:
    """Reads the outputs in such shards. It does not map them: mapped pages count as memory."""

    def __init__(self, shards: Sequence[Path], windows: int) -> None:
        self._batches: list[tuple[Path, np.dtype]] = []
        self._places = np.zeros((windows, 2), np.int64)  # its batch, and its offset in the file
        for path in (shard / _OUTPUTS for shard in shards):
            with path.open("rb") as file:
                while file.peek(1):
                    records = np.load(file)
                    offsets = file.tell() - records.itemsize * np.arange(len(records), 0, -1)
                    self._places[records["window"], 0] = len(self._batches)
                    self._places[records["window"], 1] = offsets
                    self._batches.append((path, records.dtype))

    def rows(self, name: str, windows: range) -> Sequence[np.ndarray]:
        """Give one output of these windows, as a sequence that reads each item on demand.

        So an ensemble's results take no more memory than one model's, however wide the logits.
        """
        return _Rows(self, name, windows)

    def read(self, name: str, window: int) -> np.ndarray:
        batch, offset = self._places[window].tolist()
        path, dtype = self._batches[batch]
        record = bytearray(dtype.itemsize)
        with open(path, "rb", buffering=0) as file:
            file.seek(offset)
            file.readinto(record)
        return np.frombuffer(record, dtype)[name][0]


class _Rows(Sequence[np.ndarray]):
    def __init__(self, stored: StoredOutputs, name: str, windows: range) -> None:
        self._stored, self._name, self._windows = stored, name, windows

    def __len__(self) -> int:
        return len(self._windows)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...

    @overload
    def __getitem__(self, index: slice) -> _Rows: ...

    def __getitem__(self, index: int | slice) -> np.ndarray | _Rows:
        if isinstance(index, slice):
            return _Rows(self._stored, self._name, self._windows[index])
        return self._stored.read(self._name, self._windows[index])
