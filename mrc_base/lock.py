"""A file lock, which the system releases when its holders exit or are killed."""

from __future__ import annotations

import errno
import fcntl
import os
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator


class Lock:
    """A lock held from construction until `close`, here and in children that inherit `fileno`.

    `path` is a folder, or a file, which is made if need be. NFS can lock only files.
    Without `wait`, a lock that another holds raises BlockingIOError.
    """

    def __init__(self, path: Path, wait: bool = True) -> None:
        access = os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        with ExitStack() as held:
            self._descriptor = os.open(path, access, 0o666)
            held.callback(os.close, self._descriptor)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except OSError as error:
                if error.errno != errno.ENOSYS or path.is_dir():
                    raise
                held.enter_context(_without_flock(path, wait))
            self.close = held.pop_all().close

    def fileno(self) -> int:
        return self._descriptor

    def __enter__(self) -> Lock:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def _without_flock(path: Path, wait: bool) -> Iterator[None]:
    """Lock by a file's existence, for the cluster file systems that lack flock."""
    from filelock import SoftFileLock, Timeout  # slow to import, and seldom needed

    try:
        held = SoftFileLock(f"{path}.held").acquire(timeout=-1 if wait else 0)
    except Timeout:
        raise BlockingIOError(errno.EAGAIN, "another process holds the lock", str(path)) from None
    with held:
        yield
