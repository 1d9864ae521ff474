"""The seam between the one training loop and what it trains."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Callable, Generic, Mapping, NamedTuple, Sequence, TypeVar

from mrc.tasks.serving import Serving
from mrc_base.files import sha256_of
from mrc_base.log import log

if TYPE_CHECKING:
    import numpy as np
    import tensorflow.compat.v1 as tf

    from models.config import BertConfig, Head
    from models.layers import Mode
    from mrc.settings import Settings
    from preprocess.windows.features import Features
    from tokenizations.wordpiece import Tokenizer

F = TypeVar("F", bound="Features")


class Evaluation(NamedTuple):
    """`scores` is empty without labels. `tuned` holds the settings that were fitted to get them."""

    scores: dict[str, float]
    tuned: dict[str, float]
    files: dict[str, Any]  # JSON, by the names in mrc.runs.names.PREDICTION_FILES


class Tally(NamedTuple):
    """Scores in a form that can be resampled."""

    counts: np.ndarray  # [examples, K], additive
    scores: Callable[[np.ndarray], dict[str, np.ndarray]]  # from sums [..., K] to each metric [...]


class Task(Serving, Generic[F]):
    """A task's module must import fast, so methods import numpy and TensorFlow when called."""

    name: str
    defaults: Mapping[str, Any]  # the settings that differ from the common ones
    metrics: tuple[str, ...]  # from 0 to 100; the step with their highest sum is the best
    also_logged: tuple[str, ...] = ()  # other scores for metrics.jsonl
    # Where dev examples are made from the files and not read: the settings and inputs that do it.
    examples_depend_on: tuple[str, ...] = ()
    sample_files = ("train.json", "dev.json")
    sample_recipe: Mapping[str, Any] = MappingProxyType(
        {"seed": (123, 456), "lr": 2e-3, "bias_correction": True}
    )

    @property
    def default_model(self) -> str:
        return "google-bert/bert-base-uncased"

    # Data

    @abstractmethod
    def load(self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, split: str) -> F:
        """The windows of `files`. `split` is "train", "dev" or "test"."""

    def adapted_to(self, train: F, settings: Settings) -> Task[F]:
        """This task, with what its head and the other splits must know of the training data."""
        return self

    def for_model(self, head: Head, settings: Settings) -> Task[F]:
        """This task, with what a trained model's config.json and settings say of its head."""
        return self

    @abstractmethod
    def report(self, split: str, store: F, settings: Settings) -> dict[str, Any]:
        """Log and return what the user should know about a split."""

    @abstractmethod
    def require_labels(self, store: F) -> None:
        """Refuse dev data that cannot be scored."""

    @abstractmethod
    def dump(self, store: F, folder: Path, split: str, dump_format: str) -> Path:
        """Write the features for `preprocess`."""

    @abstractmethod
    def write_sample(self, folder: Path) -> None:
        """Write `sample_files`, config.json and vocab.txt, for a run that needs nothing."""

    def fingerprint(self, path: str) -> str:
        """What tells whether a data file is still the same."""
        return sha256_of(path)

    # The network

    @abstractmethod
    def outputs(self, inputs: Mapping[str, tf.Tensor], config: BertConfig, mode: Mode) -> tf.Tensor:
        """The network, from a batch's fields to a tensor with one entry a window."""

    def served(self, inputs: Mapping[str, tf.Tensor], config: BertConfig, mode: Mode) -> tf.Tensor:
        """The float32 tensor that `predict` and `export` compute, as `signature` describes it."""
        return self.outputs(inputs, config, mode)

    @abstractmethod
    def losses(self, outputs: tf.Tensor, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """[B], or [B, terms]. Each term is summed, and divided by its `Features.loss_counts`."""

    @property
    @abstractmethod
    def head(self) -> Head:
        """What the model folder's config.json says of the head."""

    @property
    def choices(self) -> object:
        """What a model may predict. Only models that agree on it can vote together."""
        return self.head.architecture, sorted(self.head.labels)

    # Scores

    @abstractmethod
    def evaluate(
        self,
        store: F,
        outputs: Sequence[np.ndarray],
        settings: Settings,
        tuned: Mapping[str, float] | None = None,
    ) -> Evaluation:
        """Decode and score. What `tuned` does not fix is fitted on `store`: give it for tests."""

    @abstractmethod
    def score_files(self, settings: Settings, predictions: Path) -> dict[str, Any]:
        """Score a file of predictions against the dev files."""

    @abstractmethod
    def tally(self, gold_files: Sequence[str], predictions: Path, settings: Settings) -> Tally:
        """A row for each labelled example that has a prediction, in the files' order."""


def warn_of_unknown_tokens(split: str, share: float) -> None:
    if share > 0.05:
        log.warning(
            f"{split}: {share:.1%} of tokens are not in the vocabulary. "
            "Check the model's language and --do_lower_case."
        )
