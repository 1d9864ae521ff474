"""What only some tasks can do. A task inherits those that it can, beside `Task`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, Mapping, Sequence

import numpy as np

from evaluate.predictions import read_predictions
from evaluate.tally import Tally
from mrc.settings import Settings
from mrc.tasks.base import E, P, Result, Scores, Task
from mrc.tasks.review import Comparison, Review
from mrc_base.files import sha256_of
from preprocess.windows.dumps import write_dump
from preprocess.windows.features import Features

if TYPE_CHECKING:
    from mrc.tasks.inspection import Inspector


class Servable(ABC, Generic[E]):
    """Answers one input, for `predict --text` and `serve`. Other tasks predict for files only."""

    input_flags: ClassVar[tuple[str, ...]] = ("text",)  # those of `predict` that give the input
    pipeline_tag: ClassVar[str | None] = None  # Hugging Face's name for the task, if it has one

    @abstractmethod
    def parse_input(self, inputs: Mapping[str, Sequence[str]]) -> Sequence[E]:
        """Make examples of the texts that were given after each of the `input_flags`."""

    @abstractmethod
    def reply(self, examples: Sequence[E], results: Sequence[Result]) -> Mapping[str, object]:
        """Make the JSON object for those examples, from each model's result."""


class Reviewable(ABC, Generic[E, P]):
    """Analyses its errors, for the report and for finding wrong labels. Others get only scores."""

    @abstractmethod
    def review(self, labelled: Sequence[E], folder: Path) -> Review:
        """Analyse those of the examples that the prediction files in `folder` have."""

    @abstractmethod
    def label_probabilities(self, examples: Sequence[E], result: Result) -> dict[str, float]:
        """Compute the probability that one model gives each example's label, by id."""

    @abstractmethod
    def compare(self, example: E, prediction: P) -> Comparison:
        """Put an example's text, label and prediction into words."""


class TeacherTargets(ABC, Generic[E]):
    """The teachers' probabilities for some training examples, on the student's own windows."""

    probabilities: np.ndarray  # begins at 0, and each teacher adds to it

    @abstractmethod
    def add(self, examples: Sequence[E], teacher: Result, temperature: float) -> None:
        """Add one teacher's probabilities for those of the examples that the student has."""

    @abstractmethod
    def batch(self, windows: np.ndarray, length: int) -> np.ndarray:
        """[B, softmaxes, classes]. Each softmax sums to 1, or to 0 where there is no target."""


class Distillable(ABC, Generic[E]):
    """Learns from a --teacher. Other tasks refuse that flag."""

    @abstractmethod
    def teacher_targets(self, features: Features) -> TeacherTargets[E]:
        """Make targets of zero for these windows."""


class Inspectable(ABC):
    """Marks the labels among the tokens in `inspect`. Other tasks show their examples' fields."""

    @abstractmethod
    def inspector(self, split: str, features: Features, vocabulary: Sequence[str]) -> Inspector: ...


class HasSample(ABC):
    """Trains on a built-in sample if no data is named. Other tasks ask for a --train_file."""

    @abstractmethod
    def write_sample(self, folder: Path) -> tuple[Path, Path]:
        """Write a small model's config and vocabulary, and return a training and a dev file."""


class Tallied(ABC, Generic[E, P]):
    """Has scores that are rates of sums, which makes their bootstrap intervals quick."""

    @abstractmethod
    def tally(self, labelled: Sequence[E], predictions: Mapping[str, P]) -> Tally:
        """Count what each example adds to the scores. One without a prediction is wrong."""

    def score(self, labelled: Sequence[E], predictions: Mapping[str, P]) -> dict[str, float]:
        return self.tally(labelled, predictions).scores()


class Checks(Generic[E, P]):
    """Finds faults in its data and predictions. Use `checks_of`: each method has a default."""

    def validate(self, split: str, examples: Sequence[E], settings: Settings) -> None:
        """Raise if the task's defaults would drop these examples, or score them wrongly."""

    def warn_of_mismatch(
        self, where: str, examples: Sequence[E], predictions: Mapping[str, P]
    ) -> None:
        """Warn if the user's own files are scored in a way that does not suit them."""

    def warn_of_collapse(self, who: str, dev: Features, predictions: Mapping[str, P]) -> None:
        """Warn if a trained model gives one kind of answer to nearly all of dev."""

    def baselines(self, dev: Features) -> dict[str, Scores]:
        """Score trivial predictions, each under the words that describe it."""
        return {}


class FileFormats(Generic[P]):
    """Reads or writes files of its own kinds. Use `formats_of`: each method has a default."""

    extra_dump_files: ClassVar[Sequence[str]] = ()  # the names of those that `dump` also writes

    def fingerprint(self, path: str) -> str:
        """Hash a data file, to detect that it has changed."""
        return sha256_of(path)

    def dump(self, features: Features, path: Path) -> Path:
        """Write the features for `preprocess`, in the format that the path's suffix names."""
        return write_dump(features, path)

    def read_predictions(self, path: Path) -> Mapping[str, P]:
        return read_predictions(path)  # type: ignore[return-value]


def checks_of(task: Task) -> Checks:
    return task if isinstance(task, Checks) else Checks()


def formats_of(task: Task) -> FileFormats:
    return task if isinstance(task, FileFormats) else FileFormats()
