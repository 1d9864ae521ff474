"""A feature store as a folder of memory-mapped arrays, with a checksum for every file."""

from __future__ import annotations

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import atomic_path, read_json, sha256_of, write_json
from preprocess.examples import Answer, Question
from preprocess.store import WindowStore
from preprocess.tables import Tables
from preprocess.windows import WindowShape

FORMAT = 1  # raise it when the same input would give another store

_SUMMARY, _CHECKSUMS, _QUESTIONS = "summary.json", "checksums.json", "questions.npy"
_CONTENTS = (_SUMMARY, _QUESTIONS, *(f"{name}.npy" for name in Tables._fields))


def save_store(store: WindowStore, folder: Path, files: list[str], notices: list[str]) -> None:
    """`files` are the paths that the questions came from; `notices`, what reading them logged."""
    summary = {
        "format": FORMAT,
        "shape": asdict(store.shape),
        "files": files,
        "notices": notices,
        "report": store.report,
        "faults": store.faults,
    }
    with atomic_path(folder) as draft:
        draft.mkdir()
        for name, table in store.tables._asdict().items():
            np.save(draft / f"{name}.npy", table)
        np.save(draft / _QUESTIONS, _pack_questions(store.questions))
        write_json(draft / _SUMMARY, summary, indent=None)
        write_json(draft / _CHECKSUMS, _checksums(draft))


def is_intact(folder: Path) -> bool:
    try:
        return read_json(folder / _CHECKSUMS) == _checksums(folder)
    except UserError:
        return False


def open_store(folder: Path, files: list[str], fingerprint: str) -> tuple[WindowStore, list[str]]:
    """The store and its notices, naming `files` even if it was built from copies of them."""
    summary = read_json(folder / _SUMMARY)
    moved = {old: new for old, new in zip(summary["files"], files) if old != new}
    # Mapped now and parsed later, so that clearing the cache cannot break a run under way.
    packed = _map(folder / _QUESTIONS)
    store = WindowStore(
        Tables(*(_map(folder / f"{name}.npy") for name in Tables._fields)),
        WindowShape(**summary["shape"]),
        summary["report"],
        summary["faults"],
        lambda: _unpack_questions(packed, moved),
        fingerprint,
    )
    return store, [_rename(notice, moved) for notice in summary["notices"]]


def _checksums(folder: Path) -> dict[str, str]:
    return {name: sha256_of(folder / name) for name in _CONTENTS}


def _map(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))  # a plain view indexes faster than a memmap


def _pack_questions(questions: Sequence[Question]) -> np.ndarray:
    numbers: dict[str, int] = {}
    rows = [
        (id_, text, numbers.setdefault(context, len(numbers)), answers, source)
        for id_, text, context, answers, source in questions
    ]
    packed = json.dumps([list(numbers), rows], ensure_ascii=False, separators=(",", ":"))
    return np.frombuffer(packed.encode("utf-8", "surrogatepass"), np.uint8)


def _unpack_questions(packed: np.ndarray, moved: dict[str, str]) -> list[Question]:
    contexts, rows = json.loads(packed.tobytes())
    return [
        Question(
            id_,
            text,
            contexts[number],
            None if answers is None else tuple(map(Answer._make, answers)),
            _rename(source, moved),
        )
        for id_, text, number, answers, source in rows
    ]


def _rename(message: str, moved: dict[str, str]) -> str:
    if not moved:
        return message
    whole_path = rf"(?<![^\s(])({'|'.join(map(re.escape, moved))})(?![^\s,:;)])"
    return re.sub(whole_path, lambda match: moved[match.group()], message)
