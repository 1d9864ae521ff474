"""The reading tasks' feature store, as an entry of the cache."""

from __future__ import annotations

from dataclasses import astuple
from typing import Sequence

import numpy as np

from mrc_base.files import PathLike
from preprocess.reading.arrays import Tables
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.files import read_questions
from preprocess.reading.store import WindowStore, build_store
from preprocess.reading.windows import WindowShape
from preprocess.windows.cache import Built, cached
from preprocess.windows.entries import Entry, pack_json, unpack_json
from preprocess.windows.features import at_most
from tokenizations.wordpiece import Tokenizer


def load_store(
    paths: Sequence[PathLike],
    tokenizer: Tokenizer,
    shape: WindowShape,
    *,
    training: bool,
    unanswerable: bool,
    limit: int | None = None,
    encoding: str | None = None,
    cache_dir: PathLike | None = None,
) -> WindowStore:
    """The memory-mapped store of these files."""

    def build() -> Built:
        questions = at_most(limit, read_questions(paths, encoding))
        store = build_store(
            questions, tokenizer, shape, training=training, unanswerable=unanswerable
        )
        arrays = {**store.tables._asdict(), "questions": _pack_questions(questions)}
        return arrays, {"report": store.report, "faults": store.faults}

    key = ["reading", astuple(shape), training, unanswerable, limit, encoding]
    entry = cached(paths, tokenizer, key, build, cache_dir)
    return WindowStore(
        Tables(*(entry.arrays[name] for name in Tables._fields)),
        shape,
        entry.about["report"],
        entry.about["faults"],
        lambda: _unpack_questions(entry),
        entry.fingerprint,
    )


def _pack_questions(questions: Sequence[Question]) -> np.ndarray:
    numbers: dict[str, int] = {}
    rows = [
        (id_, text, numbers.setdefault(context, len(numbers)), answers, source)
        for id_, text, context, answers, source in questions
    ]
    return pack_json([list(numbers), rows])


def _unpack_questions(entry: Entry) -> list[Question]:
    contexts, rows = unpack_json(entry.arrays["questions"])
    return [
        Question(
            id_,
            text,
            contexts[number],
            None if answers is None else tuple(map(GoldAnswer._make, answers)),
            entry.renamed(source),
        )
        for id_, text, number, answers, source in rows
    ]
