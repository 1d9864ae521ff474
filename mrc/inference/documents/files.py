"""Find the documents in folders, and read each as one text or as a data file's passages."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, NoReturn, Sequence

from mrc_base.errors import UserError
from mrc_base.files import PathLike, name_files
from mrc_base.log import log
from preprocess.files.annotations import accepted
from preprocess.files.json_text import is_json, json_records
from preprocess.files.opening import BYTE_ORDER_MARK, DataFile, open_data, printable_name
from preprocess.files.records import Record, warn_of, without_surrogates
from preprocess.files.tables import find_table, parquet_records
from preprocess.reading.fields import keys_among

# Only its name tells prose from data: Markdown may open with a bracket, or hold a table.
_PROSE = (".txt", ".text", ".md", ".markdown", ".rst")
_DATA = (".json", ".jsonl", ".csv", ".tsv", ".parquet")
_LINKS_NAMED = 20


class Passage(NamedTuple):
    file_number: int
    record: str | None  # its place in a data file; None for the whole text of a file
    text: str


def find_files(paths: Sequence[PathLike]) -> list[str]:
    """List the named files and the documents in the folders, each once, in a fixed order.

    A symbolic link in a folder is followed only if it ends in or at one of `paths`.
    """
    named = list(map(os.path.expanduser, paths))
    roots = {Path(os.path.realpath(path)) for path in named}

    def leads_out(path: str) -> bool:
        if not os.path.islink(path):
            return False
        target = Path(os.path.realpath(path))
        return roots.isdisjoint([target, *target.parents])

    found: dict[str, str] = {}
    links, others = [], []
    for path in named:
        if not os.path.exists(path):
            raise UserError(f"{printable_name(path)}: no such folder or file of documents")
        for file in _files_under(path, leads_out) if os.path.isdir(path) else [path]:
            if leads_out(file):
                links.append(printable_name(file))
            elif os.path.isfile(file) and (file == path or _suffix(file) in (*_PROSE, *_DATA)):
                found.setdefault(os.path.realpath(file), file)
            else:
                others.append(printable_name(file))
    kinds = " ".join((*_PROSE, *_DATA))
    warn_of(f"documents left out, as they are none of these kinds of file ({kinds})", others)
    if links:
        left_out = (
            f"symbolic links left out, as they lead out of the documents' folder: {len(links):,} "
            f"({name_files(links, _LINKS_NAMED)}). To read one, add it to the documents' paths."
        )
        if not found:
            raise UserError(f"no documents remain, with these {left_out}")
        log.warning(left_out)
    if not found:
        names = name_files(list(map(printable_name, paths)))
        raise UserError(f"{names}: has no such file: {kinds}")
    return list(found.values())


def is_prose(file: str) -> bool:
    return _suffix(file) in _PROSE


def read_passages(files: Sequence[str], encoding: str | None) -> Iterator[Passage]:
    """Yield each text once, at its first place, however many questions or files repeat it."""
    seen: set[str] = set()
    ignored: dict[str, list[str]] = defaultdict(list)
    for number, path in enumerate(files):
        with open_data(path, encoding) as file:
            held = [each for each in _passages_in(file, path) if each[1].strip()]
        new = [each for each in held if each[1] not in seen]
        if not new:
            cause = "repeat another's text" if held else "hold no text or passage"
            ignored[f"documents left out, as they {cause}"].append(file.name)
        for record, text in new:
            if text not in seen:
                seen.add(text)
                yield Passage(number, record, without_surrogates(text))
    for reason, names in ignored.items():
        warn_of(reason, names)


def _files_under(folder: str, leads_out: Callable[[str], bool]) -> Iterator[str]:
    """Walk the folder. A link to a folder that `leads_out` is listed as a file, not entered."""

    def refuse(error: OSError) -> NoReturn:
        raise UserError(f"{printable_name(error.filename)}: cannot be read: {error.strerror}")

    entered = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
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


def _suffix(file: str) -> str:
    name = Path(file.lower())
    return (name.with_suffix("") if name.suffix == ".gz" else name).suffix


def _passages_in(file: DataFile, path: str) -> Iterator[tuple[str | None, str]]:
    if not (file.is_parquet or any(line.strip(BYTE_ORDER_MARK).strip() for line in file.text())):
        return
    records = None if is_prose(path) else _records_in(file)
    if records is not None:
        for place, value in accepted(records):
            yield from _passages_of_record(value, place[len(file.name) :].lstrip(", "), "")
    elif _suffix(path) not in _DATA:
        yield None, file.text().read()


def _records_in(file: DataFile) -> Iterator[Record] | None:
    if file.is_parquet:
        return parquet_records(file)
    if is_json(file):
        return json_records(file)
    table = find_table(file, lambda names: keys_among(names).context)
    return table.records(table.likely_quoting()) if table else None


def _passages_of_record(value: object, place: str, path: str) -> Iterator[tuple[str, str]]:
    """Find the passages of a record, flat or nested as SQuAD's are, with questions or not."""
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from _passages_of_record(each, place, f"{path}[{index}]")
    elif isinstance(value, dict):
        text = value.get(keys_among(tuple(value)).context)
        if isinstance(text, str):
            yield ", ".join(filter(None, [place, path])), text
        for key in ("data", "paragraphs"):
            yield from _passages_of_record(value.get(key), place, f"{path}.{key}" if path else key)
