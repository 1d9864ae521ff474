"""Give every example an id of its own."""

from __future__ import annotations

import hashlib
from collections import Counter
from typing import Any, Iterator

from mrc_base.log import log
from preprocess.files.notices import warn_of
from preprocess.reading.examples import Question


def with_unique_ids(questions: list[Question]) -> list[Question]:
    return renamed_apart(list(_with_ids(questions)), "questions")


def renamed_apart(examples: list[Any], noun: str) -> list[Any]:
    """Where named tuples share an `id`, the first keeps it and the next is id#2."""
    given = {example.id for example in examples}
    copies: Counter[str] = Counter()
    renamed = []
    for index, example in enumerate(examples):
        copies[example.id] += 1
        if copies[example.id] == 1:
            continue
        while f"{example.id}#{copies[example.id]}" in given:
            copies[example.id] += 1
        new_id = f"{example.id}#{copies[example.id]}"
        examples[index] = example._replace(id=new_id)
        renamed.append(f"{example.id!r} is now {new_id!r} at {example.source}")
    warn_of(f"{noun} renamed because an earlier one has their id", renamed)
    return examples


def _with_ids(questions: list[Question]) -> Iterator[Question]:
    """A made-up id depends on the passage and question alone, so it survives moving and sorting."""
    nameless = [question for question in questions if not question.id.strip()]
    if nameless:
        log.info(f"questions without an id, given one made from their text: {len(nameless):,}")
    digests = {context: _digest(context) for context in {question.context for question in nameless}}
    for question in questions:
        if question.id.strip():
            yield question
        else:
            yield question._replace(id="q-" + _digest(digests[question.context] + question.text))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8")).hexdigest()[:16]
