"""A text or a pair, with the number of its label."""

from __future__ import annotations

from mrc.tasks.showing import Seen, Showing, plain
from preprocess.classify.examples import Text
from preprocess.classify.store import NO_LABEL


class TextShowing(Showing):
    def facts(self, example: Text) -> list[tuple[str, str]]:
        return [("from", plain(example.source)), *(("text", repr(x)) for x in example.parts)]

    def labelled(self, seen: Seen, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        label, number = seen.example.label, self.field("label_ids", window)
        if label is None:
            return "no label", tokens
        known = "which training lacks" if number == NO_LABEL else f"number {number}"
        return f"label: {label!r}, {known}", tokens


SHOWING = TextShowing
