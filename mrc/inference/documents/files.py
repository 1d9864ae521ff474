"""Find the documents in folders, and name the files that are left out."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

from mrc.inference.documents.formats import FORMATS, suffix_of
from mrc_base.errors import UserError
from mrc_base.files import PathLike, name_files
from preprocess.files.opening import printable_name

_NAMED = 20  # of the files that are not documents, since a folder may have thousands of pictures
_NO_DOCUMENT = f"is none of these kinds of file: {' '.join(FORMATS)}"
_LEADS_OUT = (
    "is a symbolic link, and links that lead out of the documents' folder are followed only if "
    "they are among its paths"
)
_SAVE_AS = {
    **dict.fromkeys([".doc", ".odt", ".rtf", ".pages"], ".docx"),
    **dict.fromkeys([".ppt", ".pptx", ".odp"], "PDF"),
    **dict.fromkeys([".xls", ".xlsx", ".ods"], "CSV or PDF"),
}


class Skipped(NamedTuple):
    """A file that was left out, in whole or in part."""

    file: str
    cause: str


def find_files(paths: Sequence[PathLike]) -> tuple[list[str], list[Skipped]]:
    """List the named files and the documents in the folders, each once, in a fixed order.

    A symbolic link in a folder is followed only if it ends in or at one of `paths`.
    """
    named = list(map(os.path.expanduser, paths))
    roots = {Path(os.path.realpath(path)) for path in named}
    found: dict[str, str] = {}
    skipped = []

    def leads_out(path: str) -> bool:
        if not os.path.islink(path):
            return False
        target = Path(os.path.realpath(path))
        return roots.isdisjoint([target, *target.parents])

    def skip(file: str, cause: str) -> None:
        skipped.append(Skipped(printable_name(file), cause))

    def unreadable(error: OSError) -> None:
        skip(error.filename, f"cannot be read: {error.strerror}")

    for path in named:
        if not os.path.exists(path):
            raise UserError(f"{printable_name(path)}: no such folder or file of documents")
        for file in _files_under(path, leads_out, unreadable) if os.path.isdir(path) else [path]:
            suffix = suffix_of(file)
            if leads_out(file):
                skip(file, _LEADS_OUT)
            elif not os.path.isfile(file):
                skip(file, "is a broken link, a pipe or a device")
            elif suffix in _SAVE_AS:
                skip(file, f"is in a format that is not read. Save it as {_SAVE_AS[suffix]}.")
            elif file == path or suffix in FORMATS:
                found.setdefault(os.path.realpath(file), file)
            else:
                skip(file, _NO_DOCUMENT)
    return list(found.values()), list(dict.fromkeys(skipped))


def describe_skipped(skipped: Sequence[Skipped], briefly: bool = False) -> list[str]:
    """Give a line for each cause. It names every document, unless it must do so `briefly`."""
    by_cause = defaultdict(list)
    for file, cause in skipped:
        by_cause[cause].append(file)
    lines = []
    for cause, files in by_cause.items():
        most = _NAMED if briefly or cause in (_LEADS_OUT, _NO_DOCUMENT) else len(files)
        lines.append(f"left out: {name_files(files, most)}: {cause}")
    return lines


def _files_under(
    folder: str, leads_out: Callable[[str], bool], on_error: Callable[[OSError], None]
) -> Iterator[str]:
    """Walk the folder. A link to a folder that `leads_out` is listed as a file, not entered."""
    entered = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        entered.add(os.path.realpath(parent))  # a link may lead back up
        outside = {name for name in folders if leads_out(os.path.join(parent, name))}
        folders[:] = [
            name
            for name in _visible(folders)
            if name not in outside and os.path.realpath(os.path.join(parent, name)) not in entered
        ]
        yield from (os.path.join(parent, name) for name in _visible([*names, *outside]))


def _visible(names: Sequence[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
