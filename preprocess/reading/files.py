"""Read questions from files, each in the layout that its content shows."""

from __future__ import annotations

import hashlib
from functools import lru_cache, partial
from typing import Sequence

from mrc_base.files import PathLike
from mrc_base.log import log
from preprocess.files.annotations import accepted
from preprocess.files.examples import read_examples, records_in, with_unique_ids
from preprocess.files.opening import DataFile
from preprocess.files.read_once import read_once
from preprocess.reading.examples import Question
from preprocess.reading.fields import UNNAMED, Columns, records_of_bare_questions, table_records
from preprocess.reading.nesting import questions_in


def read_questions(
    paths: Sequence[PathLike],
    encoding: str | None = None,
    *,
    columns: Columns = UNNAMED,
    needs_passages: bool = True,
) -> list[Question]:
    """Read the files in order. Ids come back unique, and equal passages share one string.

    `encoding` is that of the files without a byte-order mark, in place of UTF-8. Without
    `needs_passages`, a question may lack a passage, and gets an empty one.
    """
    passages: dict[str, str] = {}
    other_text = partial(table_records if needs_passages else records_of_bare_questions, columns)

    def in_file(file: DataFile) -> list[Question]:
        records = accepted(records_in(file, other_text), columns)
        return questions_in(records, passages, columns, needs_passages)

    def read() -> list[Question]:
        questions = read_examples(paths, encoding, in_file, "questions")
        _generate_ids(questions)
        return with_unique_ids(questions, "questions")

    return read_once(paths, ("questions", encoding, columns, needs_passages), read)


def _generate_ids(questions: list[Question]) -> None:
    """Derive missing ids from the passage and question alone, so they survive reordering."""
    nameless = {index: each for index, each in enumerate(questions) if not each.id.strip()}
    if nameless:
        log.info(f"questions without an id, given one made from their text: {len(nameless):,}")
    of_passage = lru_cache(maxsize=None)(_digest)
    for index, each in nameless.items():
        questions[index] = each._replace(id="q-" + _digest(of_passage(each.context) + each.text))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8")).hexdigest()[:16]
