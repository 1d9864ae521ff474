"""Files and folders that appear whole or not at all, and the JSON that we keep in them."""

from __future__ import annotations

import ctypes
import glob
import hashlib
import json
import os
import shutil
import stat
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator, Union

from mrc_base.errors import NewerFormat, UserError

PathLike = Union[str, "os.PathLike[str]"]

_DRAFT_SUFFIX, _TAG_LENGTH = ".mrc-draft", 8
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # from Linux's headers


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a draft path. The file or folder made there replaces `path` if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_beside(target)
    try:
        yield draft
        for written in [*draft.rglob("*"), draft]:
            _flush(written)
        inherit_mode(draft, target)
        if draft.is_dir() and target.is_dir():
            _swap_folders(draft, target)
        else:
            os.replace(draft, target)
        _flush(target.parent)
    finally:
        _delete(draft)


def inherit_mode(draft: Path, target: Path) -> None:
    """Give a draft the permissions of what it replaces. Its owner can always change it."""
    with suppress(OSError):  # there may be no target yet, or a disk without modes
        old, new = target.lstat().st_mode, draft.lstat().st_mode
        if stat.S_IFMT(old) == stat.S_IFMT(new):
            draft.chmod(stat.S_IMODE(old) | new & stat.S_IRWXU)


def remove(path: Path) -> None:
    """Remove a file or folder, if it is there, so that no half of it is ever seen."""
    if os.path.lexists(path):
        draft = _draft_beside(path)
        os.replace(path, draft)
        _delete(draft)


def remove_drafts(folder: Path) -> None:
    """Clear what killed writers left in `folder`. The caller must be its only writer."""
    for draft in folder.glob(f".*{_DRAFT_SUFFIX}"):
        _delete(draft)


def drafts_of(path: Path) -> list[Path]:
    """The drafts of `path` alone, whether their writers live or were killed."""
    return list(path.parent.glob(f".{glob.escape(path.name)}.{'?' * _TAG_LENGTH}{_DRAFT_SUFFIX}"))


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


def read_object(path: PathLike, example: str = "") -> dict[str, Any]:
    value = read_json(path)
    if not isinstance(value, dict):
        raise UserError(f"{path}: expected a JSON object{example and f', such as {example}'}")
    return value


def read_versioned(path: PathLike, newest_format: int) -> dict[str, Any]:
    """Read a JSON object that we stored, refusing a format that this release does not know."""
    return of_known_format(read_json(path), newest_format, path)


def of_known_format(stored: Any, newest_format: int, source: object) -> dict[str, Any]:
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


def _draft_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:_TAG_LENGTH]}{_DRAFT_SUFFIX}")


def _swap_folders(first: Path, second: Path) -> None:
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if renameat2 and not renameat2(
        _AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE
    ):
        return
    # Without an atomic exchange (macOS, NFS), `second` is absent for an instant but never partial.
    aside = _draft_beside(second)
    os.replace(second, aside)
    os.replace(first, second)
    os.replace(aside, first)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
