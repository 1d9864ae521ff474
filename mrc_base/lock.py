"""The one kind of lock. The system frees it when its holders end, however they do."""

from __future__ import annotations

import fcntl
import os
from pathlib import Path


class Lock:
    """Held from its making until it is closed, here and in each child that has its `fileno`.

    `path` is a folder, or a file, which is made if need be. NFS can lock only files.
    Without `wait`, a lock that another holds raises BlockingIOError.
    """

    def __init__(self, path: Path, wait: bool = True) -> None:
        access = os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        self._descriptor = os.open(path, access, 0o666)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BaseException:
            self.close()
            raise

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def __enter__(self) -> Lock:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
