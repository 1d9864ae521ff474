"""What a prediction has done so far, kept on disk so that memory is small and a kill is cheap."""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import ContextManager, Iterable, Iterator, Mapping, Sequence

import numpy as np

from mrc.tasks.base import Outputs
from mrc_base.drafts import remove_drafts
from mrc_base.errors import UserError
from mrc_base.files import remove
from mrc_base.lock import Lock
from mrc_base.log import log
from preprocess.windows.dumps import structured, write_array
from preprocess.windows.entries import checksummed, is_intact

FORMAT = 2  # part of the name of the shards' folder: raise it when their layout changes
UNFINISHED, _LOCK, _OUTPUTS = "predict.unfinished", "lock", "outputs.npy"


@contextmanager
def unfinished_in(output_dir: Path, identity: str) -> Iterator[Path]:
    """A folder for the shards of this very prediction. It goes once the block has succeeded."""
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
    """A draft of the shard's folder, which then appears whole and with its checksums."""
    return checksummed(shard, _key_of(shard))


def lacking_among(shards: Iterable[Path]) -> list[Path]:
    """Those still to be computed. Damaged ones are reported and removed."""
    lacking = [shard for shard in shards if not is_intact(shard, _key_of(shard))]
    damaged = [shard for shard in lacking if os.path.lexists(shard)]
    if damaged:
        log.warning(
            f"{damaged[0].parent}: {len(damaged):,} stored shard(s) are damaged; "
            "computing them again"
        )
    for shard in damaged:
        remove(shard)
    return lacking


def _key_of(shard: Path) -> str:
    """The end of its path names the whole job, the model or stage, and the shard's number."""
    return "/".join(shard.parts[-3:])


def write_outputs(
    shard: Path, batches: Sequence[np.ndarray], computed: Sequence[Mapping[str, np.ndarray]]
) -> None:
    """One npy array after another: for each batch, a record for each of its windows."""
    with new_shard(shard) as draft, (draft / _OUTPUTS).open("wb") as file:
        for windows, outputs in zip(batches, computed):
            write_array(file, structured(window=windows, **outputs))


class StoredOutputs:
    """The outputs in such shards, by window. They are read, since mapped pages count as memory."""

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

    def between(self, first: int, stop: int) -> Outputs:
        outputs: Outputs = defaultdict(lambda: [np.empty(0)] * (stop - first))
        places = sorted(self._places[first:stop].tolist())
        for path, in_file in groupby(places, lambda place: self._batches[place[0]][0]):
            with path.open("rb") as file:
                for batch, offset in in_file:
                    dtype = self._batches[batch][1]
                    file.seek(offset)
                    [record] = np.frombuffer(file.read(dtype.itemsize), dtype)
                    for name in dtype.names[1:]:
                        outputs[name][record["window"] - first] = record[name]
        return outputs
