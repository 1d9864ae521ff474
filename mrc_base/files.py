"""Write files and folders atomically, and read the JSON that we keep in them.

Files are written in a hidden folder, a draft, before they take their places. A writer holds its
draft's lock, so a draft whose lock is free is a killed writer's. Whoever next makes a draft in that
folder deletes it.
"""

from __future__ import annotations

import ctypes
import errno
import hashlib
import json
import os
import re
import shutil
import stat
import uuid
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Callable, ContextManager, Dict, Iterator, Sequence, Union

from mrc_base.errors import NewerFormat, UserError
from mrc_base.lock import Lock

PathLike = Union[str, "os.PathLike[str]"]
JsonObject = Dict[str, Any]  # a parsed JSON object of varying shape

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # from Linux's headers

_SUFFIX, _LOCK, _NEW = ".mrc-draft", "lock", "new"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a draft path. The file or folder made there replaces `path` if the block succeeds."""
    target = Path(path)
    with draft_in(target.parent) as drafts:
        draft = drafts / target.name
        yield draft
        _make_ready(draft, target)
        if draft.is_dir() and target.is_dir():
            _swap_folders(draft, target)
        else:
            os.replace(draft, target)
        _flush(target.parent)


@contextmanager
def atomic_files(
    folder: Path,
    names: Sequence[str] = (),
    guard: Callable[[Path, Sequence[str]], ContextManager[None]] = lambda *_: nullcontext(),
) -> Iterator[Path]:
    """Yield an empty folder. All that is made there goes to `folder` if the block succeeds.

    Files of these `names` belong to the set too, so they are removed if they are not made. The
    first name goes first and comes last: even after SIGKILL, where it is, the whole set is.
    `guard` gets the draft and all of the set's names, and is held while the files change places.
    """
    with draft_in(folder) as new:
        yield new
        made = sorted(path.name for path in new.iterdir())
        for name in made:
            _make_ready(new / name, folder / name)
        whole = list(dict.fromkeys([*names, *made]))
        with draft_in(folder) as old, locked_folder(folder), guard(new, whole):
            _exchange(folder, whole, new, old)
            _flush(folder)


def locked_folder(folder: Path) -> ContextManager[object]:
    """Make other callers of `atomic_files` for this folder wait."""
    try:
        return Lock(folder)
    except OSError:  # NFS cannot lock a folder
        return nullcontext()


def remove(path: Path) -> None:
    """Remove a file or folder atomically, if it exists."""
    if os.path.lexists(path):
        _delete(_set_aside(path))  # renamed to a draft first, so never seen half deleted


def require_utf_8(path: Path, library: str) -> None:
    """Refuse a path that is not valid UTF-8, which Python accepts and `library` does not."""
    if bytes(path).decode("utf-8", "ignore").encode() != bytes(path):
        raise UserError(f"{path}: is not a UTF-8 path, which {library} needs. Choose another.")


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as draft:
        # A lone surrogate cannot be UTF-8; its backslash form is the JSON escape for it.
        draft.write_bytes(text.encode("utf-8", "backslashreplace"))


def write_json(path: PathLike, value: object, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=indent) + "\n")


def read_json(path: PathLike) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not valid JSON: {error}") from None


def read_object(path: PathLike, example: str = "") -> JsonObject:
    value = read_json(path)
    if not isinstance(value, dict):
        raise UserError(f"{path}: expected a JSON object{example and f', such as {example}'}")
    return value


def read_versioned(path: PathLike, newest_format: int) -> JsonObject:
    """Read a JSON object that we stored, refusing a format that this release does not know."""
    return validate_format(read_json(path), newest_format, path)


def validate_format(stored: object, newest_format: int, source: object) -> JsonObject:
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise UserError(f'{source}: has no "format" number, so run-mrc did not write it')
    if stored["format"] > newest_format:
        raise NewerFormat(
            f"{source}: has format {stored['format']}, and this release reads up to "
            f"{newest_format}. Upgrade run-mrc."
        )
    return stored


def sha256_of(path: PathLike) -> str:
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            for block in iter(lambda: file.read(1 << 20), b""):
                digest.update(block)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    return digest.hexdigest()


def _make_ready(draft: Path, target: Path) -> None:
    """Flush a draft, and give it the permissions of what it replaces, plus its owner's."""
    for written in [*draft.rglob("*"), draft]:
        _flush(written)
    with suppress(OSError):  # there may be no target yet, or a disk without modes
        old, new = target.lstat().st_mode, draft.lstat().st_mode
        if stat.S_IFMT(old) == stat.S_IFMT(new):
            draft.chmod(stat.S_IMODE(old) | new & stat.S_IRWXU)


def _exchange(folder: Path, names: Sequence[str], new: Path, old: Path) -> None:
    """Move all old files out before any new one in, so they never mix. Undo it on failure."""
    with ExitStack() as undo:

        def move(source: Path, target: Path) -> None:
            os.replace(source, target)
            undo.callback(os.replace, target, source)

        for name in names:
            if not (folder / name).is_dir() and os.path.lexists(folder / name):
                move(folder / name, old / name)
        for name in reversed(names):
            draft, target = new / name, folder / name
            if draft.is_dir() and target.is_dir():
                _swap_folders(draft, target)
                undo.callback(_swap_folders, draft, target)
            elif draft.exists():
                move(draft, target)
        undo.pop_all()


def _swap_folders(first: Path, second: Path) -> None:
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if renameat2 and not renameat2(
        _AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE
    ):
        return
    # Without an atomic exchange (macOS, NFS), `second` is absent for an instant but never partial.
    aside = first.with_name(f".{first.name}.aside")
    os.replace(second, aside)
    os.replace(first, second)
    os.replace(aside, first)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """Yield an empty private folder inside `folder`, and delete it after the block."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        remove_drafts(folder)
        with ExitStack() as held:
            draft = _locked_draft(folder, held) / _NEW
            draft.mkdir()
            yield draft
    except OSError as error:
        if isinstance(error.filename, (str, Path)):
            error.filename = final_path(error.filename)
        elif error.errno in _NO_ROOM:  # a failed write names no file
            error.filename = final_path(folder)
        raise


def final_path(path: str | Path) -> str:
    """Return the path that a file in a draft will have, for messages that outlive the draft."""
    return os.path.normpath(re.sub(rf"\.\w+{re.escape(_SUFFIX)}(/{_NEW}\b/?|.*)", "", str(path)))


def is_draft(path: Path) -> bool:
    return path.name.startswith(".") and path.name.endswith(_SUFFIX)


def remove_drafts(folder: Path) -> None:
    """Delete the drafts that killed writers left in `folder`."""
    for draft in list(folder.glob(f".*{_SUFFIX}")):
        with suppress(OSError):  # it is in use, or another user's
            with Lock(draft / _LOCK, wait=False) if _is_folder(draft) else nullcontext():
                aside = _set_aside(draft)
            _delete(aside)  # NFS cannot delete a folder while its lock is open


def _locked_draft(folder: Path, held: ExitStack) -> Path:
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
    """Delete a draft, ignoring errors: others may be deleting it, and a later writer retries."""
    if _is_folder(draft):
        shutil.rmtree(draft, ignore_errors=True)
    else:
        with suppress(OSError):
            draft.unlink()


def name_files(paths: Sequence[PathLike], most: int = 3) -> str:
    """List the first `most` paths and count the rest, so that a message stays short."""
    names = ", ".join(map(str, paths[:most]))
    return f"{names} and {len(paths) - most:,} more" if len(paths) > most else names
