"""Give every question an id of its own."""

from __future__ import annotations

import hashlib
from collections import Counter
from typing import Iterator

from mrc_base.log import log
from preprocess.examples import Question
from preprocess.layouts.notices import warn_of


def with_unique_ids(questions: list[Question]) -> list[Question]:
    """Make up missing ids. Where several share an id, the first keeps it and the next is id#2."""
    questions = list(_with_ids(questions))
    given = {question.id for question in questions}
    copies: Counter[str] = Counter()
    renamed = []
    for index, question in enumerate(questions):
        copies[question.id] += 1
        if copies[question.id] == 1:
            continue
        while f"{question.id}#{copies[question.id]}" in given:
            copies[question.id] += 1
        new_id = f"{question.id}#{copies[question.id]}"
        questions[index] = question._replace(id=new_id)
        renamed.append(f"{question.id!r} is now {new_id!r} at {question.source}")
    warn_of("questions renamed because an earlier one has their id", renamed)
    return questions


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
