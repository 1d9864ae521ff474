"""The part of a task that reads files and makes windows of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import fields
from pathlib import Path
from typing import Any, Generic, Sequence, TypeVar

from mrc.settings import Settings
from mrc_base.files import sha256_of
from mrc_base.log import log
from preprocess.windows.cache import DataSource
from preprocess.windows.dumps import write_dump
from preprocess.windows.features import Features
from preprocess.windows.shape import WindowShape
from tokenizations.tokenizer import Tokenizer

F = TypeVar("F", bound=Features)


class Data(ABC, Generic[F]):
    """An example is whatever the task reads from a file. Others look only at its `id`."""

    @abstractmethod
    def examples_in(self, files: Sequence[str], settings: Settings) -> Sequence[Any]:
        """The examples of the files, labelled or not."""

    @abstractmethod
    def windows_of(self, examples: Sequence[Any], tokenizer: Tokenizer, settings: Settings) -> Any:
        """Their `Features`, in memory, for prediction. Warn of text that is lost."""

    @abstractmethod
    def load(self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, split: str) -> F:
        """The cached windows of `files`. `split` is "train", "dev" or "test"."""

    @abstractmethod
    def report(self, split: str, store: F, settings: Settings) -> dict[str, Any]:
        """Log and return what the user should know about a split."""

    def dump(self, store: F, folder: Path, split: str, dump_format: str) -> Path:
        """Write the features for `preprocess`."""
        return write_dump(store, folder / f"{split}.{dump_format}")

    def has_labels(self, examples: Sequence[Any]) -> bool:
        return False

    def labelled(self, examples: Sequence[Any]) -> Sequence[Any]:
        """Those that can be scored. It is an error if there are none."""
        return examples

    def require_labels(self, store: Any) -> None:
        """Refuse dev data that cannot be scored."""
        self.labelled(store.examples)

    def fingerprint(self, path: str) -> str:
        """What tells whether a data file is still the same."""
        return sha256_of(path)


def source_of(files: Sequence[str], settings: Settings, split: str) -> DataSource:
    limit = settings.most_examples(split)
    return DataSource(files, split == "train", limit, settings.encoding, settings.cache_dir)


def window_shape(settings: Settings) -> WindowShape:
    return WindowShape(**{each.name: getattr(settings, each.name) for each in fields(WindowShape)})


def warn_of_unknown_tokens(split: str, share: float) -> None:
    if share > 0.05:
        log.warning(
            f"{split}: {share:.1%} of tokens are not in the vocabulary. "
            "Check the model's language and --do_lower_case."
        )
