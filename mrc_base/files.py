"""Files and folders that appear whole or not at all, and the JSON that we keep in them."""

from __future__ import annotations

import ctypes
import hashlib
import json
import os
import stat
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Callable, ContextManager, Dict, Iterator, Sequence, Union

from mrc_base.drafts import discard, draft_in
from mrc_base.errors import NewerFormat, UserError
from mrc_base.lock import Lock

PathLike = Union[str, "os.PathLike[str]"]
JsonObject = Dict[str, Any]  # a parsed JSON object of varying shape

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # from Linux's headers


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
    """Keep the other writers of sets in this folder waiting."""
    try:
        return Lock(folder)
    except OSError:  # NFS cannot lock a folder
        return nullcontext()


def remove(path: Path) -> None:
    """Remove a file or folder at one stroke, if it is there."""
    if os.path.lexists(path):
        discard(path)


def require_utf_8(path: Path, library: str) -> None:
    """Python takes any bytes for a path, and some libraries do not."""
    if bytes(path).decode("utf-8", "ignore").encode() != bytes(path):
        raise UserError(f"{path}: is not a UTF-8 path, which {library} needs. Choose another.")


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as draft:
        # A lone surrogate cannot be UTF-8; its backslash form is the JSON escape for it.
        draft.write_bytes(text.encode("utf-8", "backslashreplace"))


def write_json(path: PathLike, value: Any, indent: int | None = 2) -> None:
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
    return of_known_format(read_json(path), newest_format, path)


def of_known_format(stored: Any, newest_format: int, source: object) -> JsonObject:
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
    """Flush a draft, and give it the permissions of what it replaces. Its owner can change it."""
    for written in [*draft.rglob("*"), draft]:
        _flush(written)
    with suppress(OSError):  # there may be no target yet, or a disk without modes
        old, new = target.lstat().st_mode, draft.lstat().st_mode
        if stat.S_IFMT(old) == stat.S_IFMT(new):
            draft.chmod(stat.S_IMODE(old) | new & stat.S_IRWXU)


def _exchange(folder: Path, names: Sequence[str], new: Path, old: Path) -> None:
    """All old files leave before a new one comes, so the two never mix. A failure undoes it all."""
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
