"""Build the BM25 index of documents, and cache it. Only changed files are read again."""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from contextlib import ExitStack, closing, suppress
from itertools import compress
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from mrc.inference.documents.chunking import LARGEST, SMALLEST
from mrc.inference.documents.chunks import Chunk, chunks_of
from mrc.inference.documents.files import Skipped
from mrc.inference.documents.formats import check_size, installed_parsers, read_document, stem_of
from mrc.inference.documents.formats.pdf_text import PdfReader
from mrc.inference.documents.language import language_of_file
from mrc.inference.documents.terms import Terms
from mrc_base.errors import UserError
from mrc_base.files import PathLike, sha256_of
from mrc_base.lock import Lock
from mrc_base.log import held_warnings, log
from mrc_base.progress_bar import progress_bar
from preprocess.files.opening import printable_name
from preprocess.files.records import without_surrogates
from preprocess.windows.cache import LOCK, STORE, default_cache_dir, writing_to_cache
from preprocess.windows.entries import files_of, is_intact, open_entry, save_entry
from preprocess.windows.store import FeatureData
from tokenizations.ragged import row_splits

_FORMAT = 3  # raise it when the same files would give other chunks or terms
_K1, _B = 1.2, 0.75
_FOLDERS_IN_NAME = 2
_CLOCK_TICK = 2  # seconds; the coarsest that file systems keep times in


class Note(NamedTuple):
    """What the index keeps about a file, beside its chunks."""

    key: str  # its name and the hash of its content
    stamp: str  # while this stays the same, so does its content
    causes: list[str]  # of what was left out
    language: str | None


class _Read(NamedTuple):
    """What came of reading one file."""

    chunks: list[Chunk]
    digests: list[int]
    causes: list[str]  # of what was left out
    may_pass: bool = False  # the cause lies in the machine, and not in the file


class _Rows(NamedTuple):
    """One file's chunks, end to end. The index has each of these arrays for all its files."""

    chunks: np.ndarray  # JSON
    chunk_sizes: np.ndarray
    terms: np.ndarray
    term_counts: np.ndarray
    digests: np.ndarray  # the same for a chunk of a passage that occurs twice


class Index:
    """The chunks of the files, and for each term the chunks that hold it."""

    def __init__(self, stored: FeatureData) -> None:
        self.arrays = stored.arrays
        self.notes = [Note(*each) for each in stored.report["notes"]]
        self.numbers = {term: number for number, term in enumerate(stored.labels)}
        self._file_bounds = self.arrays["file_bounds"]
        self._chunk_bounds = row_splits(self.arrays["chunk_sizes"])
        self._term_bounds = row_splits(self.arrays["term_counts"])

    def scores(self, terms: Sequence[str]) -> np.ndarray:
        arrays = self.arrays
        scores = np.zeros(self._file_bounds[-1], np.float32)
        for term in terms:
            if term in self.numbers:
                own = slice(*arrays["holder_bounds"][self.numbers[term] :][:2])
                scores[arrays["holders"][own]] += arrays["weights"][own]
        return scores

    def chunk(self, number: int, names: Sequence[str]) -> Chunk:
        start, end = self._chunk_bounds[number : number + 2]
        chunk = Chunk("", *json.loads(self.arrays["chunks"][start:end].tobytes()))
        return chunk._replace(
            file=names[int(np.searchsorted(self._file_bounds, number, side="right")) - 1],
            pages=tuple((at, page) for at, page in chunk.pages),
            removed=tuple((at, count) for at, count in chunk.removed),
        )

    def skipped(self, names: Sequence[str]) -> list[Skipped]:
        skipped = []
        for name, note, start, end in zip(
            names, self.notes, self._file_bounds, self._file_bounds[1:]
        ):
            skipped += [Skipped(name, cause) for cause in note.causes]
            if start < end and not self.arrays["is_first"][start:end].any():
                skipped.append(Skipped(name, "repeats another file's text"))
        return skipped

    def rows_of(self, file_number: int) -> _Rows:
        edges, arrays = self._file_bounds[file_number : file_number + 2], self.arrays
        return _Rows(
            arrays["chunks"][slice(*self._chunk_bounds[edges])],
            arrays["chunk_sizes"][slice(*edges)],
            arrays["terms"][slice(*self._term_bounds[edges])],
            arrays["term_counts"][slice(*edges)],
            arrays["digests"][slice(*edges)],
        )


def open_index(
    paths: Sequence[PathLike],
    files: Sequence[str],
    terms: Terms,
    encoding: str | None,
    cache_dir: PathLike | None,
) -> Index:
    """Bring the index of `paths` up to date with the `files` that they hold now."""
    identity = ["documents", _FORMAT, _identify(paths), encoding]
    name = hashlib.sha256(json.dumps(identity).encode("ascii")).hexdigest()[:32]
    entry = Path(cache_dir or default_cache_dir()).expanduser() / name
    folder, version = entry / STORE, [SMALLEST, LARGEST, terms.version, installed_parsers()]
    with ExitStack() as held:
        with suppress(OSError):  # a cache that is only read may be read-only
            entry.mkdir(0o700, parents=True, exist_ok=True)  # it holds the documents' text
            os.utime(entry)  # so that pruning sees it used
            held.enter_context(Lock(entry / LOCK))
        old = _load(folder, version)
        known = {note.stamp: note.key for note in old.notes if note.stamp} if old else {}
        names = _short_names(paths, files)
        notes = [_note_on(file, short, known) for file, short in zip(files, names)]
        if old and [note.key for note in notes] == [note.key for note in old.notes]:
            return old
        built = _build(files, names, notes, old, terms, encoding)
        built.report["version"] = version
        with writing_to_cache(entry):
            save_entry(folder, built, list(map(printable_name, files)), [])
        return Index(open_entry(folder, [], tuple)[0])


def _identify(paths: Sequence[PathLike]) -> object:
    """Name a set of documents so that it keeps its index as files come and go, or if it moves."""
    real = [Path(path).expanduser().resolve() for path in paths]
    if len(real) == 1 and real[0].is_file():
        return str(real[0])
    folders = [(path if path.is_dir() else path.parent).stat() for path in real]
    return sorted({(status.st_dev, status.st_ino) for status in folders})


def _short_names(paths: Sequence[PathLike], files: Sequence[str]) -> list[str]:
    """Name each file with the nearest folders that tell it from the others, as kettle/care.txt."""
    named = [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in named])
    below = (Path(os.path.relpath(file, root)).parts for file in files)
    return [printable_name("/".join(parts[-1 - _FOLDERS_IN_NAME :])) for parts in below]


def _load(folder: Path, version: object) -> Index | None:
    with suppress(OSError):  # it may be another user's
        if is_intact(folder):
            stored, _ = open_entry(folder, files_of(folder), tuple)
            return Index(stored) if stored.report["version"] == version else None
    return None


def _note_on(file: str, name: str, keys_by_stamp: Mapping[str, str]) -> Note:
    try:
        status = os.stat(file)
        check_size(file, status.st_size)
        stamp = f"{name} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        key = keys_by_stamp.get(stamp) or f"{name} {sha256_of(file)}"
    except (OSError, UserError) as error:
        cause = _cause_of(error, file)
        return Note(f"{name} {cause}", "", [cause], None)
    # As in git's index: a file that was just written could change again and keep its times.
    return Note(key, stamp if time.time() - status.st_ctime > _CLOCK_TICK else "", [], None)


def _cause_of(error: Exception, file: str) -> str:
    if isinstance(error, OSError):
        return f"cannot be read: {error.strerror}"
    if not isinstance(error, UserError):
        return f"cannot be read ({type(error).__name__}: {error})"
    names = "|".join(map(re.escape, (file, printable_name(file))))
    return re.sub(f"^(?:{names})[:,] ", "", str(error))


def _build(
    files: Sequence[str],
    names: Sequence[str],
    notes: Sequence[Note],
    old: Index | None,
    terms: Terms,
    encoding: str | None,
) -> FeatureData:
    numbers = dict(old.numbers) if old else {}
    places = {note.key: place for place, note in enumerate(old.notes)} if old else {}
    to_read = sum(note.key not in places for note in notes)
    if old:
        log.info(f"documents: reading {to_read:,} new or changed file(s) of {len(files):,}")
    kept, rows = [], []
    with closing(PdfReader()) as pdfs, progress_bar("documents", to_read, "file") as bar:
        for file, name, note in zip(files, names, notes):
            if old and note.key in places:
                kept.append(old.notes[places[note.key]]._replace(stamp=note.stamp))
                rows.append(old.rows_of(places[note.key]))
                continue
            chunks, digests, causes, may_pass = (
                _Read([], [], note.causes) if note.causes else _read(file, name, encoding, pdfs)
            )
            if may_pass or (not note.causes and _has_changed(file, name, note)):
                note = note._replace(key="", stamp="")  # so that it is read again next time
            kept.append(note._replace(causes=causes, language=language_of_file(chunks)))
            rows.append(_rows_of(chunks, digests, terms, numbers))
            bar.update()
    arrays = dict(zip(_Rows._fields, map(np.concatenate, zip(*rows))))
    arrays["file_bounds"] = row_splits([len(each.digests) for each in rows])
    # The words of deleted files must not stay behind.
    in_use = np.bincount(arrays["terms"], minlength=len(numbers)) > 0
    arrays["terms"] = (np.cumsum(in_use) - 1).astype(np.int32)[arrays["terms"]]
    labels = list(compress(numbers, in_use.tolist()))
    arrays.update(_inverted(arrays["terms"], arrays["term_counts"], arrays["digests"], len(labels)))
    return FeatureData(arrays, {"notes": kept}, labels=labels)


def _has_changed(file: str, name: str, note: Note) -> bool:
    return _note_on(file, name, {note.stamp: note.key}).key != note.key


def _may_pass(error: Exception) -> bool:
    """Whether the machine failed. Readers reword its errors, and gzip's own have no number."""
    reworded = error.__context__
    is_the_systems = isinstance(reworded, OSError) and reworded.errno is not None
    return is_the_systems or isinstance(error, (OSError, MemoryError))


def _read(file: str, name: str, encoding: str | None, pdfs: PdfReader) -> _Read:
    try:
        with held_warnings() as warnings:
            content = read_document(file, encoding, pdfs)
    except Exception as error:  # whatever a parser raises, one file must not stop the others
        return _Read([], [], [_cause_of(error, file)], _may_pass(error))
    chunks, digests = [], []
    label = " ".join([*name.split("/")[:-1], stem_of(name)]).replace("_", " ")
    for passage in content.passages:
        text, title = without_surrogates(passage.text), without_surrogates(passage.title)
        digest = hashlib.sha256(f"{title}\0{text}".encode()).digest()
        own = list(chunks_of(passage._replace(text=text, title=title), label))
        chunks += own
        digests += [int.from_bytes(digest[:7], "little") + n for n in range(len(own))]
    causes = [*content.omissions, *warnings] or ([] if chunks else ["has no text"])
    return _Read(chunks, digests, causes)


def _rows_of(
    chunks: Sequence[Chunk], digests: Sequence[int], terms: Terms, numbers: dict[str, int]
) -> _Rows:
    stored = [json.dumps(chunk[1:], ensure_ascii=False).encode("utf-8") for chunk in chunks]
    split = [terms(chunk.with_subject) for chunk in chunks]
    return _Rows(
        np.frombuffer(b"".join(stored), np.uint8),
        np.array(list(map(len, stored)), np.int32),
        np.array([numbers.setdefault(x, len(numbers)) for own in split for x in own], np.int32),
        np.array(list(map(len, split)), np.int32),
        np.array(digests, np.int64),
    )


def _inverted(
    terms: np.ndarray, lengths: np.ndarray, digests: np.ndarray, vocabulary: int
) -> dict[str, np.ndarray]:
    """List for each term the chunks that hold it, with its weight in each by Lucene's BM25.

    Any change moves every weight, and bm25s would compute them in a Python loop over the chunks.
    """
    is_first = np.zeros(len(lengths), bool)
    is_first[np.unique(digests, return_index=True)[1]] = True
    stride, count = max(1, len(lengths)), max(1, is_first.sum())
    owners = np.repeat(np.arange(len(lengths)), lengths)
    pairs = (terms.astype(np.int64) * stride + owners)[is_first[owners]]
    pairs, frequencies = np.unique(pairs, return_counts=True)
    held, holders = np.divmod(pairs, stride)
    spread = np.bincount(held, minlength=vocabulary)
    rarity = np.log1p((count - spread + 0.5) / (spread + 0.5))
    damping = _K1 * (1 - _B + _B * lengths * count / max(1, lengths[is_first].sum()))
    weights = rarity[held] * frequencies / (frequencies + damping[holders])
    return {
        "is_first": is_first,
        "holder_bounds": row_splits(spread),
        "holders": holders.astype(np.int32),
        "weights": weights.astype(np.float32),
    }
