"""A split of NER data: load it, tell what is in it, and dump it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from evaluate.ner.entities import labelled
from evaluate.reading.language import language_of_examples
from mrc.settings import Settings
from mrc.tasks.data import Data, warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.files import sha256_of, write_text
from mrc_base.log import log
from preprocess.files.tfrecords import are_tfrecords
from preprocess.ner.examples import Asked, Sentence
from preprocess.ner.files import read_sentences
from preprocess.ner.ready import labels_file, read_ready
from preprocess.ner.store import TaggedStore, build_store, load_store
from preprocess.ner.tags import types_among
from preprocess.windows.cache import DataSource
from preprocess.windows.parts import normalize_text
from tokenizations.tokenizer import Tokenizer

_FAULTS = {
    "repaired": "sentences whose labels were repaired",
    "unaligned": "entities with an edge inside a word, which cannot be predicted exactly",
    "overlapping": "entities that overlap a longer one, which are scored but not learned",
    "dropped": "sentences dropped from training",
}


@dataclass(frozen=True)
class NerData(Data[TaggedStore]):
    labels: tuple[str, ...]

    def examples_in(self, files: Sequence[str], settings: Settings) -> Sequence[Sentence]:
        if are_tfrecords(files):
            return read_ready(files, self.labels)[0]
        return read_sentences(files, settings.encoding, _asked(settings))

    def windows_of(
        self, examples: Sequence[Sentence], tokenizer: Tokenizer, settings: Settings
    ) -> TaggedStore:
        store = build_store(examples, tokenizer, window_shape(settings), self.labels)
        warn_of_unknown_tokens("input", store.report["unknown_token_share"])
        return store

    def load(
        self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str
    ) -> TaggedStore:
        store = load_store(source, tokenizer, window_shape(settings), self.labels, _asked(settings))
        if source.training and not store.report["entities"]:
            labelled(store.examples)
            raise UserError(f"{source}: no sentence has an entity to train on")
        if settings.strict:
            store.faults.refuse("sentence")
        return store

    def language_of(self, examples: Sequence[Sentence]) -> str | None:
        return None if examples[0].ready else language_of_examples(examples)

    def disagree(self, one: Sentence, other: Sentence) -> bool:
        return _named(one) != _named(other)

    def report(self, split: str, store: TaggedStore, settings: Settings) -> dict[str, Any]:
        report = dict(store.report)
        log.info(
            f"{split}: {report['sentences']:,} sentences in {report['windows']:,} windows; "
            f"{report['entities']:,} entities of {len(report['types'])} type(s)"
        )
        for kind, first in store.faults.first_of_kind.items():
            log.warning(f"{split}: {_FAULTS[kind]}: {report[kind]:,} ({first})")
        if split != "train" and 0 < report["unlabelled"] < report["sentences"]:
            log.warning(f"{split}: {report['unlabelled']:,} sentences have no labels, so no score")
        if split == "dev" and store.has_labels and not report["entities"]:
            log.warning(f"{split}: no sentence has an entity, so every score will be 0")
        unseen = sorted(report["types"].keys() - types_among(store.labels))
        report["unseen"] = sum(report["types"][type_] for type_ in unseen)
        if unseen:
            log.warning(
                f"{split}: {report['unseen']:,} entities count as missed, since the training data "
                f"lacks their type: {', '.join(unseen)}"
            )
        warn_of_unknown_tokens(split, report["unknown_token_share"])
        report.update(unseen_types=unseen, labels=list(store.labels))
        return dict(sorted(report.items(), key=lambda item: item[0].endswith("_ids")))

    beside_dumps = (labels_file("dump").name,)

    def dump(self, store: TaggedStore, folder: Path, split: str, dump_format: str) -> Path:
        """With the labels.txt that names its label_ids."""
        path = super().dump(store, folder, split, dump_format)
        if store.has_labels:
            write_text(labels_file(path), "".join(f"{label}\n" for label in store.labels))
        return path

    def has_labels(self, examples: Sequence[Sentence]) -> bool:
        return any(sentence.entities is not None for sentence in examples)

    def labelled(self, examples: Sequence[Sentence]) -> Sequence[Sentence]:
        return labelled(examples)

    def fingerprint(self, path: str) -> str:
        """Ready features mean something else under other names."""
        names = labels_file(path)
        if not (are_tfrecords([path]) and names.exists()):
            return sha256_of(path)
        return hashlib.sha256((sha256_of(path) + sha256_of(names)).encode("ascii")).hexdigest()


def _named(sentence: Sentence) -> list[tuple[str, str]]:
    """Its entities by their words, which stay the same however the text is spaced."""
    return [
        (normalize_text(sentence.text[start:end]) or f"{start}-{end}", type_)
        for start, end, type_ in sorted(sentence.entities or ())
    ]


def _asked(settings: Settings) -> Asked:
    if len(settings.text_columns) > 1:
        raise UserError("--task ner takes one of --text_columns: that of the words")
    return Asked(next(iter(settings.text_columns), None), settings.label_column)
