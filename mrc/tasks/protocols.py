"""What only some tasks can do. A task inherits those that it can, beside `Task`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, Generic, Mapping, Sequence

import numpy as np

from evaluate.predictions import refuse_repeated_ids
from evaluate.tally import Tally
from mrc.settings import Settings
from mrc.tasks.base import E, Example, P, Result, Scores, Task
from mrc.tasks.inspection import Inspector
from mrc.tasks.review import Comparison, Review
from mrc_base.errors import UserError
from mrc_base.files import read_object, sha256_of
from preprocess.windows.dumps import write_dump
from preprocess.windows.features import Features


class Servable(ABC, Generic[E]):
    """Answers one input, for `predict --text` and `serve`. Other tasks predict for files only."""

    input_flags: ClassVar[tuple[str, ...]] = ("text",)  # those of `predict` that give the input
    optional_flags: ClassVar[tuple[str, ...]] = ()  # those that may be given beside them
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


def teacher_softmax(logits: np.ndarray, example: Example) -> np.ndarray:
    """Turn a teacher's logits for one example into probabilities, over the first axis."""
    if not np.isfinite(logits.max(axis=0)).all():
        raise UserError(f"{example.source}: the teacher's logits hold NaN or infinity")
    weights = np.exp(logits - logits.max(axis=0))
    return weights / weights.sum(axis=0)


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

    def breakdown(self, labelled: Sequence[E], predictions: Mapping[str, P]) -> dict[str, object]:
        """Compute what `evaluate` prints beside the scores."""
        return {}


class SelfSupervised(ABC, Generic[E, P]):
    """Makes its own labels from a corpus, so its files of predictions carry them."""

    examples_depend_on: ClassVar[tuple[str, ...]]  # the settings and inputs that make the labels

    @abstractmethod
    def read_scored(self, path: Path, files: Sequence[str]) -> tuple[Sequence[E], Mapping[str, P]]:
        """Read the examples and predictions that a run wrote for these dev files."""

    @abstractmethod
    def review_scored(self, predictions: Mapping[str, P]) -> Review:
        """Analyse such predictions for the report."""


class Checks(Generic[E, P]):
    """Finds faults in its data and predictions. Use `checks_of`: each method has a default."""

    def validate(self, split: str, examples: Sequence[E], settings: Settings) -> None:
        """Raise if the task's defaults would drop these examples, or score them wrongly."""

    def scorable(self, examples: Sequence[E]) -> Sequence[E]:
        """Handle a file to score in which `labelled` finds nothing: as a rule, by raising."""
        raise UserError(f"{examples[0].source}: no example has a label, so none can be scored")

    def require_labels(self, dev: Features) -> None:
        """Raise if a dev split in which `labelled` finds nothing cannot be scored."""
        self.scorable(dev.examples)

    def warn_of_mismatch(
        self, where: str, examples: Sequence[E], predictions: Mapping[str, P]
    ) -> None:
        """Warn if the user's own files are scored in a way that does not suit them."""

    def warn_of_collapse(self, who: str, dev: Features, predictions: Mapping[str, P]) -> None:
        """Warn if a trained model gives one kind of answer to nearly all of dev."""

    def baselines(self, dev: Features) -> dict[str, Scores]:
        """Score trivial predictions, each under the words that describe it."""
        return {}


class Duplicates(Generic[E]):
    """Says which examples are copies. Use `duplicates_of`: each method has a default."""

    def duplicate_key(self, example: E) -> str:
        """Return what must be the same in two copies, beside their `group`."""
        return ""

    def is_comparable(self, example: E) -> bool:
        """Whether a labelled example's label is to be compared with those of its copies."""
        return True

    def disagree(self, one: E, other: E) -> bool:
        """Whether two labelled copies of an example cannot both be right."""
        return getattr(one, "label", None) != getattr(other, "label", None)

    def examples_of(self, split: str, features: Features, settings: Settings) -> Sequence[E]:
        """Return the user's examples that a split was made of, with their texts."""
        return features.examples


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
        """Read a predictions.json, which a user may have written."""
        predictions = read_object(path)
        refuse_repeated_ids(path)
        return predictions


def checks_of(task: Task) -> Checks:
    return task if isinstance(task, Checks) else Checks()


def duplicates_of(task: Task) -> Duplicates:
    return task if isinstance(task, Duplicates) else Duplicates()


def formats_of(task: Task) -> FileFormats:
    return task if isinstance(task, FileFormats) else FileFormats()
