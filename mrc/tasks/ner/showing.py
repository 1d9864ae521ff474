"""A sentence's windows, with a tag on the first token of each word of an entity."""

from __future__ import annotations

from mrc.tasks.showing import Seen, Showing, plain
from preprocess.ner.examples import Sentence
from preprocess.ner.tags import UNTAGGED


class SentenceShowing(Showing):
    def facts(self, example: Sentence) -> list[tuple[str, str]]:
        source = [("from", plain(example.source))]
        if example.ready:  # it has no text
            return source
        entities = ", ".join(
            f"{example.text[start:end]!r} is {plain(type_)}"
            for start, end, type_ in example.entities or ()
        )
        labels = "not labelled" if example.entities is None else entities or "none"
        return [*source, ("text", repr(example.text)), ("entities", labels)]

    def labelled(self, seen: Seen, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        if seen.example.entities is None:
            return "no label", tokens
        numbers = self.field("label_ids", window)
        tags = ["O" if number == UNTAGGED else self.store.labels[number] for number in numbers]
        marked = [x if tag == "O" else f"{x}/{plain(tag)}" for x, tag in zip(tokens, tags)]
        return "label: a tag on each word's first token, O where none is shown", marked


SHOWING = SentenceShowing
