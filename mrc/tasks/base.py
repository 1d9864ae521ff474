"""`Task`: all that training, prediction and the reports ask of a task.

What only some tasks can do is in protocols.py.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Mapping, NamedTuple, Sequence, TypeVar

import numpy as np
from typing_extensions import Protocol

from models.config import Head
from mrc.settings import Settings
from mrc_base.errors import UserError
from mrc_base.log import held_warnings, log
from preprocess.classify.examples import sort_labels
from preprocess.files.records import warn_of
from preprocess.windows.cache import DataSource
from preprocess.windows.features import INPUTS, Features
from tokenizations.tokenizer import Tokenizer

if TYPE_CHECKING:
    from models.heads.network import Network

Axes = Sequence[str]
Outputs = Mapping[str, Sequence[np.ndarray]]  # under each output's name, an array for each window
Scores = Mapping[str, float]
Calibration = Mapping[str, float]  # what was fitted on dev for decoding, such as a temperature

BY_WINDOW, BY_POSITION = ("batch",), ("batch", "length")
POSITIONS = ("batch", "n")  # any number of positions in each window, padded with 0


class Example(Protocol):
    """What a task reads from a file. It is a named tuple, with any other fields that it needs."""

    @property
    def id(self) -> str: ...

    @property
    def source(self) -> str:
        """The file and record that it came from, for messages."""

    @property
    def group(self) -> str:
        """Its text. Examples with the same group are held out together, and are duplicates."""


E = TypeVar("E", bound=Example)
P = TypeVar("P")  # an example's prediction, as predictions.json holds it


class Signature(NamedTuple):
    """The tensors that go into a task's network and come out of it, by name, with their axes."""

    outputs: Mapping[str, Axes]  # float32; what `predict` computes and `export` writes
    labels: Mapping[str, Axes] = {}  # int32 fields that only training and its evaluations read
    float_labels: Mapping[str, Axes] = {}  # float32 fields that only the loss reads
    more_inputs: Mapping[str, Axes] = {}  # int32, beside input_ids, input_mask and segment_ids

    @property
    def inputs(self) -> dict[str, Axes]:
        return {**dict.fromkeys(INPUTS, BY_POSITION), **self.more_inputs}


class Result(NamedTuple):
    """What one model computed for some examples, with all that is needed to decode it."""

    task: Task  # with this model's labels
    features: Features
    outputs: Outputs
    settings: Settings
    calibration: Calibration = MappingProxyType({})


@dataclass(frozen=True)
class Predictions(Generic[P]):
    """What the prediction files hold, each by the examples' ids."""

    best: dict[str, P]
    nbest: dict[str, list[Any]] | None = None  # the candidates, likeliest first
    null_odds: dict[str, float] | None = None  # of a reader that may abstain

    def files(self) -> dict[str, Mapping[str, object]]:
        named = {"nbest.json": self.nbest, "null_odds.json": self.null_odds}
        return {"predictions.json": self.best, **{k: v for k, v in named.items() if v is not None}}

    def candidates(self, key: str) -> list[Any]:
        return (self.nbest or {})[key]

    def of(self, keys: Sequence[str]) -> Predictions[P]:
        """Keep the entries of these examples alone."""
        kept = (each and {key: each[key] for key in keys} for each in vars(self).values())
        return Predictions(*kept)

    def top(self, k: int | None) -> Predictions[P]:
        """Keep the first `k` of each list of candidates. An example may have several lists."""

        def cut(listed: list[Any]) -> list[Any]:
            return list(map(cut, listed)) if listed and isinstance(listed[0], list) else listed[:k]

        return replace(self, nbest=self.nbest and {key: cut(x) for key, x in self.nbest.items()})


@dataclass(frozen=True)
class Evaluation(Generic[P]):
    scores: dict[str, float]  # empty without labels
    predictions: Predictions[P]
    calibration: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Task(ABC, Generic[E, P]):
    """A task whose examples are of type E, and their predictions of type P."""

    name: str
    labels: tuple[str, ...] = ()  # the classes that its head chooses among, if it has any
    language: str = "english"  # a value of --language
    scorer: str | None = None  # a value of --scorer, where there are several

    architecture: ClassVar[str]  # how the head's class ends in config.json: "For..."
    metrics: ClassVar[tuple[str, ...]]  # at most 100; the step with their highest sum is the best
    also_logged: ClassVar[tuple[str, ...]] = ()  # other scores for metrics.jsonl
    noun: ClassVar[str] = "example"  # what messages call one
    tokenizer_options: ClassVar[Mapping[str, bool]] = {}  # keyword arguments of `Tokenizer`

    # Data

    @abstractmethod
    def read(self, files: Sequence[str], settings: Settings) -> Sequence[E]:
        """Read the examples of the files, labelled or not."""

    def labelled(self, examples: Sequence[E]) -> Sequence[E]:
        """Select those that can be scored. By default, those whose `label` is not None."""
        return [each for each in examples if getattr(each, "label", None) is not None]

    def label_list(self, labelled: Sequence[E]) -> Sequence[str]:
        """Find the `labels` in all the training examples, before any is featurized.

        By default a classification head gets each distinct `label`, as text, and others get none.
        """
        if not self.architecture.endswith("Classification"):
            return ()
        return sort_labels(str(getattr(each, "label", None)) for each in labelled)

    @abstractmethod
    def featurize(
        self, examples: Sequence[E], tokenizer: Tokenizer, settings: Settings
    ) -> Features:
        """Cut the examples into windows of tokens, in memory."""

    def load(
        self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str
    ) -> Features:
        """Read and featurize "train", "dev" or "test". The built-in tasks cache the result."""
        whole = self.read(list(map(str, source.paths)), settings)
        task = replace(self, labels=self.labels or tuple(self.label_list(self.labelled(whole))))
        examples = source.in_part(whole)
        if source.training:
            kept = {each.id for each in self.labelled(examples)}
            dropped = [each.source for each in examples if each.id not in kept]
            if not kept or (dropped and settings.strict):
                raise UserError(f"{dropped[0]}: has no label to train on")
            if not source.fold:  # it has been said of the whole
                warn_of(f"{self.noun}s dropped for lack of a label", dropped)
            examples = [each for each in examples if each.id in kept]
            if len(task.labels) == 1:
                raise UserError(f"{source}: the only label is {task.labels[0]!r}, too few to learn")
        with held_warnings() if source.fold else nullcontext():
            features = task.featurize(source.limited(examples), tokenizer, settings)
        features.labels = task.labels
        return features

    def summarize(self, split: str, features: Features, settings: Settings) -> dict[str, object]:
        """Log what the user should know about a split, and return it for report.json."""
        log.info(f"{split}: {len(features.examples):,} {self.noun}s in {len(features):,} windows")
        return {"examples": len(features.examples), "windows": len(features)}

    # Model

    @property
    @abstractmethod
    def signature(self) -> Signature: ...

    @property
    @abstractmethod
    def network(self) -> Network:
        """The head and its loss. Import it here, so that the rest runs without TensorFlow."""

    @property
    def head(self) -> Head:
        """What a model folder's config.json says of the head."""
        if self.labels and not self.architecture.endswith("Classification"):
            # Other configs have an id2label that means nothing, so it would not be read back.
            raise TypeError(f"{self.architecture}: a head with labels must end in Classification")
        if not all(isinstance(label, str) for label in self.labels):
            raise TypeError(f"{self.name}: labels must be strings, as in config.json")
        return Head(self.architecture, self.labels)

    def accepts(self, head: Head) -> bool:
        """Whether a model that was saved with this head may hold the task's own."""
        return head.architecture == self.architecture

    def for_training(self, train: Features, settings: Settings) -> Task[E, P]:
        """Return the task with what it takes from the training data, such as the labels."""
        return replace(self, labels=train.labels or self.labels)

    def for_model(self, head: Head, settings: Settings) -> Task[E, P]:
        """Return the task with what it takes from a trained model, such as the labels."""
        return replace(self, labels=head.labels)

    # Results

    @abstractmethod
    def decode(self, results: Sequence[Result]) -> Predictions[P]:
        """Turn outputs into predictions. There is a result for each model of an ensemble."""

    @abstractmethod
    def score(self, labelled: Sequence[E], predictions: Mapping[str, P]) -> dict[str, float]:
        """Compute the `metrics`. A file of predictions may lack some of the examples."""

    def evaluate(
        self,
        features: Features,
        outputs: Outputs,
        settings: Settings,
        calibration: Calibration | None = None,
    ) -> Evaluation[P]:
        """Decode and score a split. A task that calibrates fits that here, unless it is given."""
        predictions = self.decode([Result(self, features, outputs, settings, calibration or {})])
        labelled = self.labelled(features.examples)
        scores = self.score(labelled, predictions.best) if labelled else {}
        return Evaluation(scores, predictions, dict(calibration or {}))

    @property
    def calibrated(self) -> tuple[str, ...]:
        """The names of what `evaluate` fits."""
        return ()
