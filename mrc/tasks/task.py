"""The seam between the loop and the verbs, and what they train, score and answer with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, ClassVar, Mapping, NamedTuple, Sequence

from evaluate.predictions import read_predictions, warn_of_unknown_ids
from evaluate.tally import Tally
from models.config import Head
from mrc.settings import Settings
from mrc.tasks.data import Data
from mrc.tasks.review import Beside, Review
from mrc.tasks.base import Outputs, Signature
from tokenizations.template import Template

if TYPE_CHECKING:
    from models.heads.network import Network
    from mrc.tasks.lessons import Lessons

Tuned = Mapping[str, float]  # settings of decoding that were fitted on dev, such as a temperature


class Evaluation(NamedTuple):
    scores: dict[str, float]  # empty without labels
    tuned: dict[str, float]
    files: dict[str, Any]  # JSON, by the names of the prediction files


class Voter(NamedTuple):
    """A model in memory. `read` takes examples, and gives their windows and its outputs."""

    task: Any  # with this model's labels
    settings: Settings
    tuned: Tuned
    read: Callable[[Sequence[Any]], tuple[Any, Outputs]]

    def decode(self, examples: Sequence[Any]) -> Any:
        return self.task.decode(*self.read(examples), self.settings)


@dataclass(frozen=True)
class Task(ABC):
    name: str
    labels: tuple[str, ...] = ()
    language: str = "english"  # a value of --language
    scorer: str | None = None  # a value of --scorer, in a family that has several

    architecture: ClassVar[str]  # how transformers' class for the head ends
    metrics: ClassVar[tuple[str, ...]]  # from 0 to 100; the step with their highest sum is the best
    also_logged: ClassVar[tuple[str, ...]] = ()  # other scores for metrics.jsonl
    teachable: ClassVar[bool] = False  # it has `lessons`, and its network `choices`
    noun: ClassVar[str] = "example"
    typed_flags: ClassVar[tuple[str, ...]] = ("text",)  # those of `predict` that give one example
    # Where dev examples are made from the files and not read: the settings and inputs that do it.
    examples_depend_on: ClassVar[tuple[str, ...]] = ()

    # The parts

    @property
    @abstractmethod
    def data(self) -> Data[Any]: ...

    @property
    @abstractmethod
    def signature(self) -> Signature: ...

    @property
    @abstractmethod
    def network(self) -> Network:
        """Imported only here, so that `preprocess` and ONNX exports need no TensorFlow."""

    @property
    def head(self) -> Head:
        """What a model folder's config.json says of the head."""
        return Head(self.architecture, self.labels)

    @abstractmethod
    def write_sample(self, folder: Path) -> tuple[Path, Path]:
        """Write a small model, and the training and dev files that it can learn from nothing."""

    def settings_for(self, examples: Sequence[Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """What suits these examples, beside the settings that were `given`."""
        return {}

    def adapted_to(self, train: Any, settings: Settings) -> Task:
        """This task, with what its head and the other splits must know of the training data."""
        return self

    def for_model(self, head: Head, settings: Settings) -> Task:
        """This task, with what a trained model's config.json and settings say of its head."""
        return replace(self, labels=head.labels)

    def require_room(self, template: Template, settings: Settings) -> None:
        """Refuse lengths that no example could be read with, before a model is loaded."""
        return

    def may_be(self, head: Head) -> bool:
        """Whether weights that are stored under this head may hold ours."""
        return head.architecture == self.architecture

    def lessons(self, store: Any) -> Lessons:
        """Empty, for teachers to fill."""
        raise NotImplementedError

    # Predictions

    @property
    def choices(self) -> object:
        """What a model may predict. Only models that agree on it can vote together."""
        return self.architecture, sorted(self.labels)

    @property
    def tunable(self) -> tuple[str, ...]:
        """The names that `tune` fits."""
        return ()

    @abstractmethod
    def decode(self, store: Any, outputs: Outputs, settings: Settings) -> Any:
        """What one model found in the windows, in a form that can `vote`."""

    def tune(self, examples: Sequence[Any], decoded: Any) -> tuple[Tuned, dict[str, float]]:
        """What suits these labelled examples, and the scores that only this search can give."""
        return {}, {}

    @abstractmethod
    def vote(self, decoded: Sequence[Any], tuned: Sequence[Tuned], n_best: int) -> dict[str, Any]:
        """The prediction files of one model or of several, as in `Evaluation.files`."""

    def best_of(self, listed: list[Any], top_k: int | None) -> list[Any]:
        """An example's entry in nbest.json, cut to `top_k`."""
        return listed[:top_k]

    @abstractmethod
    def answer_typed(self, typed: Mapping[str, Any], voters: Sequence[Voter]) -> dict[str, Any]:
        """The JSON object for the example that `typed_flags` gave."""

    # Wrong labels

    def label_probabilities(
        self, examples: Sequence[Any], store: Any, outputs: Outputs, tuned: Tuned
    ) -> dict[str, float]:
        """What one model gives each label, by id. `store` is of `examples`, and may lack labels.

        A task that gives any also needs `beside` and `review_of`.
        """
        return {}

    def beside(self, example: Any, prediction: Any) -> Beside:
        """A labelled example in words, with its entry of predictions.json."""
        raise NotImplementedError

    # Scores

    @abstractmethod
    def tally(self, labelled: Sequence[Any], predictions: Mapping[str, Any]) -> Tally:
        """A row for each example, from predictions.json. One without a prediction is wrong."""

    def review(
        self, files: Sequence[str], seed_folder: Path, settings: Settings, limit: int | None
    ) -> Review:
        """`limit` is the --max_dev_examples that chose among these very files, if one did."""
        examples = self.data.examples_of("dev", files, replace(settings, max_dev_examples=limit))
        return self.review_of(self.data.labelled(examples), seed_folder)

    def review_of(self, labelled: Sequence[Any], folder: Path) -> Review:
        """Of those of the examples that the prediction files in `folder` have."""
        raise NotImplementedError

    def read_predictions(self, path: Path) -> Mapping[str, Any]:
        return read_predictions(path)

    def warn_of_misfit(
        self, where: str, examples: Sequence[Any], predictions: Mapping[str, Any]
    ) -> None:
        """Warn if a user's own files would be scored in a way that does not suit them."""
        return

    def breakdown(self, labelled: Sequence[Any], predictions: Mapping[str, Any]) -> dict[str, Any]:
        """What `evaluate` prints beside the scores."""
        return {}

    def score(self, examples: Sequence[Any], predictions: Mapping[str, Any]) -> dict[str, Any]:
        """Empty if the examples have no labels."""
        if not self.data.has_labels(examples):
            return {}
        return self.tally(self.data.labelled(examples), predictions).scores()

    @abstractmethod
    def baselines(self, store: Any) -> dict[str, dict[str, Any]]:
        """The scores of trivial answers to a labelled split, each under the words that name it."""

    def evaluate(
        self,
        store: Any,
        outputs: Outputs,
        settings: Settings,
        tuned: Tuned | None = None,
        cross_fit: bool = True,
    ) -> Evaluation:
        """Decode and score. Without `tuned`, that is fitted on `store`: so give it for tests.

        With `cross_fit`, a task whose fit changes its answers fits each fold's on the other folds.
        """
        examples, decoded = store.examples, self.decode(store, outputs, settings)
        searched: dict[str, float] = {}
        if tuned is None and self.data.has_labels(examples):
            tuned, searched = self.tune(examples, decoded)
        tuned = dict(tuned or {})
        files = self.vote([decoded], [tuned], settings.n_best)
        scores = self.score(examples, files["predictions.json"])
        return Evaluation({**scores, **searched}, tuned, files)

    def score_file(self, path: Path, settings: Settings) -> dict[str, Any]:
        """Score a file of predictions against the dev files."""
        examples = self.data.examples_in(settings.dev_file, settings)
        predictions = self.read_predictions(path)
        self.data.refuse_misfits("dev", examples, settings)
        warn_of_unknown_ids(path, predictions, (each.id for each in examples), settings.dev_file)
        labelled = self.data.labelled(examples)
        self.warn_of_misfit("dev", examples, predictions)
        return {
            **self.tally(labelled, predictions).scores(),
            **self.breakdown(labelled, predictions),
            **({"scorer": self.scorer} if self.scorer else {}),
        }

    def answered(
        self, files: Sequence[str], path: Path, settings: Settings
    ) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """The labelled examples that a file of predictions has, in order, and those predictions."""
        predictions = self.read_predictions(path)
        labelled = self.data.labelled(self.data.examples_in(files, settings))
        return [each for each in labelled if each.id in predictions], predictions
