"""The part of a task that reads files and makes windows of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar, Generic, Mapping, Sequence, TypeVar

from mrc.settings import Settings
from mrc_base.files import sha256_of
from mrc_base.log import held_warnings, log
from preprocess.windows.cache import DataSource
from preprocess.windows.dumps import write_dump
from preprocess.windows.features import Features
from preprocess.windows.parts import Part
from preprocess.windows.shape import WindowShape
from tokenizations.tokenizer import Tokenizer

F = TypeVar("F", bound=Features)


class Data(ABC, Generic[F]):
    """An example is whatever the task reads from a file. Others look at its `id` and `group`."""

    compares_examples: ClassVar[bool] = True  # copies in other splits are looked for

    @abstractmethod
    def examples_in(self, files: Sequence[str], settings: Settings) -> Sequence[Any]:
        """The examples of the files, labelled or not."""

    @abstractmethod
    def windows_of(self, examples: Sequence[Any], tokenizer: Tokenizer, settings: Settings) -> Any:
        """Their `Features`, in memory, for prediction. Warn of text that is lost."""

    def quietly_in(self, files: Sequence[str], settings: Settings) -> Sequence[Any]:
        """The examples without the files' warnings, which are shown where windows are made."""
        with held_warnings():
            return self.examples_in(files, settings)

    def examples_of(
        self, split: str, files: Sequence[str], settings: Settings, left_out: Sequence[str] = ()
    ) -> Sequence[Any]:
        """Those that the split uses, of `files` that are its own or copies of them."""
        source = source_of(files, settings, split)._replace(left_out=left_out)
        return source.chosen(self.examples_in(files, settings))

    @abstractmethod
    def load(self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str) -> F:
        """The cached windows of the source. `split` is "train", "dev" or "test"."""

    def refuse_misfits(self, split: str, examples: Sequence[Any], settings: Settings) -> None:
        """Stop if the task's defaults would drop these examples, or score them wrongly."""
        return

    def language_of(self, examples: Sequence[Any]) -> str | None:
        """A value of --language, or None for examples that are token ids."""
        return None

    def examples_behind(self, store: Any, split: str, settings: Settings) -> Sequence[Any]:
        """The user's examples that a split's windows were made of, with their texts."""
        return store.examples

    def example_ids(self, store: F) -> list[str]:
        """The user's example that each window was made for."""
        return store.ids()

    def asked_beside_group(self, example: Any) -> str:
        """What else a model is given of an example."""
        return ""

    def disagree(self, one: Any, other: Any) -> bool:
        """Whether two labelled copies of an example cannot both be right."""
        return False

    def warn_of_habits(self, who: str, store: F, predictions: Mapping[str, Any]) -> None:
        """Warn if a model's dev score comes from a habit, and not from reading."""
        return

    @abstractmethod
    def report(self, split: str, store: F, settings: Settings) -> dict[str, Any]:
        """Log and return what the user should know about a split."""

    beside_dumps: ClassVar[Sequence[str]] = ()  # the names of the other files that `dump` writes

    def dump(self, store: F, folder: Path, split: str, dump_format: str) -> Path:
        """Write the features for `preprocess`."""
        return write_dump(store, folder / f"{split}.{dump_format}")

    def answer_lengths(self, store: F) -> list[int]:
        """In tokens, of the labels that are spans."""
        return []

    def has_labels(self, examples: Sequence[Any]) -> bool:
        return False

    def is_labelled(self, example: Any) -> bool:
        return self.has_labels([example])

    def labelled(self, examples: Sequence[Any]) -> Sequence[Any]:
        """Those that can be scored. It is an error if there are none."""
        return examples

    def require_labels(self, store: Any) -> None:
        """Refuse dev data that cannot be scored."""
        self.labelled(store.examples)

    def fingerprint(self, path: str) -> str:
        """What tells whether a data file is still the same."""
        return sha256_of(path)


def file_setting(settings: Settings, split: str) -> str:
    """The name of the setting that holds a split's files."""
    held_out = split == "dev" and (settings.dev_share or settings.folds)
    return "train_file" if held_out else f"{split}_file"


def files_of(settings: Settings, split: str) -> Sequence[str]:
    """Empty if the run has no such split."""
    return getattr(settings, file_setting(settings, split))


def source_of(
    files: Sequence[str], settings: Settings, split: str, fold: int | None = None
) -> DataSource:
    """Folds count from 1. With --folds and no `fold`, train and dev are both the whole."""
    part, limit = None, settings.most_examples(split)
    if settings.dev_share and split != "test":
        part = Part(2, settings.dev_share, 0, held_out=split == "dev")
    elif settings.folds and fold:
        part = Part(settings.folds, 1 / settings.folds, fold - 1, held_out=split == "dev")
    return DataSource(files, split == "train", limit, settings.encoding, settings.cache_dir, part)


def window_shape(settings: Settings) -> WindowShape:
    return WindowShape(**{each.name: getattr(settings, each.name) for each in fields(WindowShape)})


def warn_of_unknown_tokens(split: str, share: float) -> None:
    if share > 0.05:
        log.warning(
            f"{split}: {share:.1%} of tokens are not in the vocabulary. "
            "Check the model's language and --do_lower_case."
        )
