"""What `predict`, `export` and `report` ask of a task, once it is trained."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Mapping, NamedTuple, Sequence

if TYPE_CHECKING:
    import numpy as np

    from mrc.settings import Settings
    from tokenizations.wordpiece import Tokenizer


class Signature(NamedTuple):
    """How an export names the served tensor. Several `outputs` share out its last axis."""

    outputs: tuple[str, ...]
    axes: tuple[str, ...]  # of each output; "length" is the inputs' second axis
    more_inputs: tuple[str, ...] = ()  # fields of a batch that hold positions, each int32 [B, n]


class Voter(NamedTuple):
    """A model in memory. `read` takes examples, and gives their windows and its outputs."""

    task: Any  # with this model's labels
    settings: Settings
    tuned: Mapping[str, float]
    read: Callable[[Sequence[Any]], tuple[Any, list[np.ndarray]]]

    def decode(self, examples: Sequence[Any]) -> Any:
        return self.task.decode(*self.read(examples), self.settings)


class Table(NamedTuple):
    """Floats are shown with two decimals, and strings as text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


class Review(NamedTuple):
    """What a report shows of one seed's dev predictions."""

    examples: int  # how many had both a label and a prediction
    tables: Sequence[Table] = ()
    mistakes: Table | None = None  # all of them, the most telling first
    outcomes: Sequence[tuple[float, float]] = ()  # each confidence, and 1 if it was right


class Serving(ABC):
    """An example is whatever the task reads from a file: only the task looks inside one."""

    noun = "example"
    typed_flags: tuple[str, ...] = ("text",)  # the flags of `predict` that give one example
    signature = Signature(("logits",), ("batch", "length", "labels"))

    @abstractmethod
    def examples_in(self, files: Sequence[str], settings: Settings) -> Sequence[Any]:
        """The examples of the files, labelled or not."""

    @abstractmethod
    def windows_of(self, examples: Sequence[Any], tokenizer: Tokenizer, settings: Settings) -> Any:
        """Their `Features`, in memory. Warn of text that is lost."""

    @abstractmethod
    def decode(self, store: Any, outputs: Sequence[np.ndarray], settings: Settings) -> Any:
        """What one model found, from each window's served tensor, in a form that can `vote`."""

    @abstractmethod
    def vote(
        self, decoded: Sequence[Any], tuned: Sequence[Mapping[str, float]], settings: Settings
    ) -> dict[str, Any]:
        """The prediction files of one model or of several, as in `Evaluation.files`."""

    @abstractmethod
    def grade(self, examples: Sequence[Any], files: Mapping[str, Any]) -> dict[str, float]:
        """The scores of what `vote` gave; empty if the examples have no labels."""

    @abstractmethod
    def answer_typed(self, typed: Mapping[str, Any], voters: Sequence[Voter]) -> dict[str, Any]:
        """The JSON object for the example that `typed_flags` gave."""

    def review(
        self, gold_files: Sequence[str], seed_folder: Path, settings: Settings
    ) -> Review | None:
        """None leaves a report with the parts that every task has."""
        return None
