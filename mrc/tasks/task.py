"""The seam between the one training loop and what it trains."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, NamedTuple, Sequence

if TYPE_CHECKING:
    import numpy as np
    import tensorflow.compat.v1 as tf

    from models.config import BertConfig
    from models.layers import Mode
    from mrc.settings import Settings
    from preprocess.store import WindowStore
    from tokenizations.wordpiece import Tokenizer


class Evaluation(NamedTuple):
    """`scores` is empty without labels. `tuned` holds the settings that were fitted to get them."""

    scores: dict[str, float]
    tuned: dict[str, float]
    files: dict[str, Any]  # JSON, by file name


class Task(ABC):
    """A task's module must import fast, so methods import numpy and TensorFlow when called."""

    name: str
    default_model: str
    defaults: Mapping[str, Any]  # the settings that differ from the common ones
    metrics: tuple[str, ...]  # the step with their highest sum is the best

    @abstractmethod
    def load(
        self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, training: bool
    ) -> WindowStore:
        """The windows of `files`."""

    @abstractmethod
    def report(self, split: str, store: WindowStore, settings: Settings) -> dict[str, Any]:
        """Log and return what the user should know about a split."""

    @abstractmethod
    def outputs(self, inputs: Mapping[str, tf.Tensor], config: BertConfig, mode: Mode) -> tf.Tensor:
        """The network, from a batch's fields to a tensor with one entry a window."""

    @abstractmethod
    def losses(self, outputs: tf.Tensor, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """One loss a window."""

    @abstractmethod
    def evaluate(
        self,
        store: WindowStore,
        outputs: Sequence[np.ndarray],
        settings: Settings,
        tuned: Mapping[str, float] | None = None,
    ) -> Evaluation:
        """Decode and score. What `tuned` does not fix is fitted on `store`, so give it for tests."""

    @abstractmethod
    def score_files(self, settings: Settings, predictions: Path) -> dict[str, Any]:
        """Score a file of predictions against the dev files."""

    @abstractmethod
    def write_sample(self, folder: Path) -> None:
        """Write train.json, dev.json, config.json and vocab.txt for a run that needs nothing."""
