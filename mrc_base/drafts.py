"""Hidden folders in which files are written before they take their places.

A writer holds its draft's lock, so a draft whose lock is free is a killed writer's. Whoever next
makes a draft in that folder clears it.
"""

from __future__ import annotations

import errno
import os
import re
import shutil
import uuid
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Iterator

from mrc_base.lock import Lock

_SUFFIX, _LOCK, _NEW = ".mrc-draft", "lock", "new"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """An empty folder inside `folder`, which only its owner can reach, gone after the block."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        remove_drafts(folder)
        with ExitStack() as held:
            draft = _claimed(folder, held) / _NEW
            draft.mkdir()
            yield draft
    except OSError as error:
        if isinstance(error.filename, (str, Path)):
            error.filename = undrafted(error.filename)
        elif error.errno in _NO_ROOM:  # a failed write names no file
            error.filename = undrafted(folder)
        raise


def undrafted(path: str | Path) -> str:
    """Where a path inside a draft is bound for. Messages name that, since the draft is gone."""
    return os.path.normpath(re.sub(rf"\.\w+{re.escape(_SUFFIX)}(/{_NEW}\b/?|.*)", "", str(path)))


def is_draft(path: Path) -> bool:
    return path.name.startswith(".") and path.name.endswith(_SUFFIX)


def remove_drafts(folder: Path) -> None:
    """Clear what killed writers left in `folder`."""
    for draft in list(folder.glob(f".*{_SUFFIX}")):
        with suppress(OSError):  # it is in use, or another user's
            with Lock(draft / _LOCK, wait=False) if _is_folder(draft) else nullcontext():
                aside = _set_aside(draft)
            _delete(aside)  # NFS cannot delete a folder while its lock is open


def discard(path: Path) -> None:
    """Make it a draft, so that no half of it is ever seen, and delete that."""
    _delete(_set_aside(path))


def _claimed(folder: Path, held: ExitStack) -> Path:
    while True:  # until it is locked, a new draft may be taken for a killed writer's
        draft = _new_name(folder)
        held.callback(_delete, draft)
        draft.mkdir(0o700)
        with suppress(OSError):  # on a disk without locks, nobody can clear it either
            held.enter_context(Lock(draft / _LOCK))
        if draft.exists():
            return draft


def _set_aside(path: Path) -> Path:
    aside = _new_name(path.parent)
    os.replace(path, aside)
    return aside


def _new_name(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex[:12]}{_SUFFIX}"


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _delete(draft: Path) -> None:
    """Others may be clearing it too. Whatever stays is still a draft, for the next to clear."""
    if _is_folder(draft):
        shutil.rmtree(draft, ignore_errors=True)
    else:
        with suppress(OSError):
            draft.unlink()
