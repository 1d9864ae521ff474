"""What a prediction has done so far, kept on disk so that memory is small and a kill is cheap."""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Iterator, Mapping, Sequence

import numpy as np

from mrc.tasks.signature import Outputs
from mrc_base.drafts import remove_drafts
from mrc_base.errors import UserError
from mrc_base.files import atomic_path, remove
from mrc_base.lock import Lock
from mrc_base.log import log
from preprocess.windows.dumps import structured, write_array

UNFINISHED, _LOCK = "predict.unfinished", "lock"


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
                log.warning(f"{folder}: was for other input, models or settings; starting afresh")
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


def write_outputs(
    path: Path, batches: Sequence[np.ndarray], computed: Sequence[Mapping[str, np.ndarray]]
) -> None:
    """One npy array after another: for each batch, a record for each of its windows."""
    with atomic_path(path) as draft, draft.open("wb") as file:
        for windows, outputs in zip(batches, computed):
            write_array(file, structured(window=windows, **outputs))


class StoredOutputs:
    """The outputs in such files, by window. They are read, since mapped pages count as memory."""

    def __init__(self, paths: Sequence[Path], windows: int) -> None:
        self._batches: list[tuple[Path, np.dtype]] = []
        self._places = np.zeros((windows, 2), np.int64)  # its batch, and its offset in the file
        for path in paths:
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
