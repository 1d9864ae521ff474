"""A question's windows, with the answer marked in those that hold it."""

from __future__ import annotations

from typing import Sequence

from mrc.tasks.showing import Seen, Showing, plain
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.negatives import WithNegatives
from preprocess.reading.store import WindowStore

_VERDICTS = {1: "yes", 2: "no"}


class QuestionShowing(Showing):
    def __init__(self, split: str, store: WindowStore, vocabulary: Sequence[str]) -> None:
        own = store.plain if isinstance(store, WithNegatives) else store
        super().__init__(split, own, vocabulary)

    def facts(self, example: Question) -> list[tuple[str, str]]:
        golds = ", ".join(map(_spelt, dict.fromkeys(example.answers or ())))
        return [
            ("from", plain(example.source)),
            ("question", repr(example.text)),
            ("answers", "not labelled" if example.answers is None else golds or "none"),
        ]

    def labelled(self, seen: Seen, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        store = self.store
        start, end = int(store.start_positions[window]), int(store.end_positions[window])
        verdict = _VERDICTS.get(int(store.verdicts(window, "verdict").get("verdict", 0)))
        if seen.example.answers is None:
            return "no label", tokens
        if verdict or not start:
            return f"label: {verdict or 'no answer here'}", tokens
        (begin, _), (_, stop) = store.char_ranges([window, window], [start, end]).tolist()
        label = f"label: positions {start} to {end}, {seen.example.context[begin:stop]!r}"
        return label, [*tokens[:start], ">>>", *tokens[start : end + 1], "<<<", *tokens[end + 1 :]]


def _spelt(gold: GoldAnswer) -> str:
    return repr(gold.text) if gold.start in (None, -1) else f"{gold.text!r} at {gold.start}"


SHOWING = QuestionShowing
