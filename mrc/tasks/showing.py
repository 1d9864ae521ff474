"""An example as the model sees it, in lines for a terminal. Each family has a showing.py too."""

from __future__ import annotations

import textwrap
from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from mrc.settings import Settings
from mrc.registry import TASKS
from mrc.tasks.data import Data, files_of
from mrc_base.log import held_warnings

_WIDTH = 100


class Seen(NamedTuple):
    id: str
    example: Any
    windows: Sequence[int]


class Showing(ABC):
    """Shows the examples of one split."""

    def __init__(self, split: str, store: Any, vocabulary: Sequence[str]) -> None:
        self.split, self.store, self.vocabulary = split, store, vocabulary

    @abstractmethod
    def facts(self, example: Any) -> list[tuple[str, str]]:
        """What the file says of the example. The user's text is given by `repr`."""

    @abstractmethod
    def labelled(self, seen: Seen, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        """The window's label in words, and its tokens with the label marked among them."""

    def examples(self, data: Data, settings: Settings) -> Iterator[Seen]:
        """In the order of the files, with those that have no window."""
        windows: dict[str, list[int]] = {}
        for window, id_ in enumerate(self.store.ids()):
            windows.setdefault(id_, []).append(window)
        with held_warnings():  # making the windows has shown them
            files = files_of(settings, self.split)
            examples = data.examples_of(self.split, files, settings, self.store.left_out)
        return (Seen(each.id, each, windows.get(each.id, ())) for each in examples)

    def findings(self, id_: str) -> list[tuple[str, str]]:
        report = self.store.report
        kinds = ", ".join(kind for kind in report if id_ in report.get(f"{kind}_ids", ()))
        causes = [("cause", plain(cause)) for cause in self.store.faults.causes.get(id_, ())]
        return [("counted as", kinds), *causes] if kinds else []

    def lines(self, seen: Seen) -> Iterator[str]:
        yield f"{self.split}, id {seen.id!r}"
        for name, text in [*self.facts(seen.example), *self.findings(seen.id)]:
            yield from _wrapped(f"{name}: {text}", "  ", "    ")
        if not seen.windows:
            yield "  no window, so the model never sees it"
        for number, window in enumerate(seen.windows, start=1):
            tokens = list(map(self.token, self.field("input_ids", window)))
            label, marked = self.labelled(seen, window, tokens)
            heading = f"window {number} of {len(seen.windows)}, {len(tokens)} tokens"
            yield from _wrapped(f"{heading}; {label}", "  ", "      ")
            yield from _wrapped(" ".join(marked), "    ", "    ")

    def field(self, name: str, window: int) -> Any:
        """What a batch holds of one window, in plain Python types."""
        windows = np.array([window])
        return self.store.batch(windows, int(self.store.lengths[windows][0]))[name][0].tolist()

    def token(self, index: int) -> str:
        return plain(self.vocabulary[index]).replace(" ", r"\x20")


def showing_for(task: str, split: str, store: Any, vocabulary: Sequence[str]) -> Showing:
    family = import_module(f"mrc.tasks.{TASKS[task].family}.showing")
    return family.SHOWING(split, store, vocabulary)


def plain(text: str) -> str:
    """With line breaks, control codes and invisible characters spelt out."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _wrapped(text: str, first: str, later: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )
