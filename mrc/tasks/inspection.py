"""Show an example as the model sees it, in lines for a terminal."""

from __future__ import annotations

import textwrap
from typing import Generic, Iterator, Sequence

import numpy as np

from mrc.tasks.base import E
from preprocess.windows.features import Features
from preprocess.windows.store import Store

_WIDTH = 100


class Inspector(Generic[E]):
    """Shows the examples of one split, by their fields. A task's own also marks their labels."""

    def __init__(self, split: str, features: Features, vocabulary: Sequence[str]) -> None:
        self.split, self.features, self.vocabulary = split, features, vocabulary

    def describe(self, example: E) -> list[tuple[str, str]]:
        """List what the file says of the example, by name. Show the user's text with `repr`."""
        names = [name for name in getattr(example, "_fields", ()) if name not in ("id", "source")]
        return [("from", plain(example.source)), *((x, repr(getattr(example, x))) for x in names)]

    def mark(self, example: E, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        """Return the window's label in words, and its tokens with the label marked among them."""
        return "", tokens

    def with_windows(self, examples: Sequence[E]) -> Iterator[tuple[E, Sequence[int]]]:
        """Pair each example with the numbers of its windows. It may have none."""
        windows: dict[str, list[int]] = {}
        for window, id_ in enumerate(self.features.ids()):
            windows.setdefault(id_, []).append(window)
        return ((each, windows.get(each.id, ())) for each in examples)

    def lines(self, example: E, windows: Sequence[int]) -> Iterator[str]:
        yield f"{self.split}, id {example.id!r}"
        for name, text in [*self.describe(example), *self._repairs(example.id)]:
            yield from _wrapped(f"{name}: {text}", "  ", "    ")
        if not windows:
            yield "  no window, so the model never sees it"
        for number, window in enumerate(windows, start=1):
            tokens = list(map(self.token, self.field("input_ids", window)))
            label, marked = self.mark(example, window, tokens)
            heading = f"window {number} of {len(windows)}, {len(tokens)} tokens"
            yield from _wrapped(f"{heading}; {label}" if label else heading, "  ", "      ")
            yield from _wrapped(" ".join(marked), "    ", "    ")

    def field(self, name: str, window: int) -> np.ndarray:
        """Return one window's row of a batch's field."""
        windows = np.array([window])
        return self.features.batch(windows, int(self.features.lengths[windows][0]))[name][0]

    def token(self, index: int) -> str:
        return plain(self.vocabulary[index]).replace(" ", r"\x20")

    def _repairs(self, id_: str) -> list[tuple[str, str]]:
        """List the counts of report.json that the example is in, and why."""
        if not isinstance(self.features, Store):
            return []
        report = self.features.report
        kinds = ", ".join(kind for kind in report if id_ in report.get(f"{kind}_ids", ()))
        causes = [("cause", plain(cause)) for cause in self.features.faults.causes.get(id_, ())]
        return [("counted as", kinds), *causes] if kinds else []


def plain(text: str) -> str:
    """Spell out line breaks, control codes and invisible characters."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _wrapped(text: str, first: str, later: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )
