"""A split of NER data: load it, tell what is in it, and dump it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from evaluate.ner.entities import labelled
from mrc.settings import Settings
from mrc.tasks.data import Data, warn_of_unknown_tokens
from mrc_base.errors import UserError
from mrc_base.files import sha256_of, write_text
from mrc_base.log import log
from preprocess.files.tfrecords import are_tfrecords
from preprocess.ner.build import build_store
from preprocess.ner.examples import Sentence
from preprocess.ner.files import read_sentences
from preprocess.ner.ready import labels_file, read_ready, ready_store
from preprocess.ner.store import UNTAGGED, TaggedStore
from preprocess.ner.store_files import load_store
from preprocess.ner.tags import types_among
from preprocess.windows.dumps import dump_features
from preprocess.windows.features import at_most
from tokenizations.wordpiece import Tokenizer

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
        return read_sentences(files, settings.encoding)

    def windows_of(
        self, examples: Sequence[Sentence], tokenizer: Tokenizer, settings: Settings
    ) -> TaggedStore:
        length = settings.max_seq_length
        store = (
            ready_store(examples, tokenizer, length, self.labels)
            if examples[0].ready
            else build_store(examples, tokenizer, length, settings.doc_stride, self.labels)
        )
        warn_of_unknown_tokens("input", store.report["unknown_token_share"])
        return store

    def load(
        self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, split: str
    ) -> TaggedStore:
        """Without `labels`, the split brings its own."""
        length, limit, training = (
            settings.max_seq_length,
            settings.most_examples(split),
            split == "train",
        )
        if are_tfrecords(files):
            sentences, names = read_ready(files, self.labels)
            bare = [sentence.source for sentence in sentences if sentence.entities is None]
            if training and bare:
                raise UserError(f"{bare[0]}: has no label_ids to train on")
            store = ready_store(at_most(limit, sentences), tokenizer, length, self.labels or names)
        else:
            store = load_store(
                files,
                tokenizer,
                length,
                settings.doc_stride,
                self.labels,
                training,
                limit,
                settings.encoding,
                settings.cache_dir,
            )
        if training and not store.report["entities"]:
            labelled(store.sentences)
            raise UserError(f"{', '.join(files)}: no sentence has an entity to train on")
        faults = _fault_lines(store)
        if settings.strict and faults:
            raise UserError(
                "\n".join(["--strict:", *faults, "Mend the data, or leave out --strict."])
            )
        return store

    def report(self, split: str, store: TaggedStore, settings: Settings) -> dict[str, Any]:
        report = {key: value for key, value in store.report.items() if key != "first_faults"}
        log.info(
            f"{split}: {report['sentences']:,} sentences in {report['windows']:,} windows; "
            f"{report['entities']:,} entities of {len(report['types'])} type(s)"
        )
        for line in _fault_lines(store):
            log.warning(f"{split}: {line}")
        if split != "train" and 0 < report["unlabelled"] < report["sentences"]:
            log.warning(f"{split}: {report['unlabelled']:,} sentences have no labels, so no score")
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

    def dump(self, store: TaggedStore, folder: Path, split: str, dump_format: str) -> Path:
        """With the labels.txt that names its label_ids."""
        path = folder / f"{split}.{dump_format}"
        sentences = [store.sentences[index] for index in store.tables.sentence_index]
        has_labels = np.array([sentence.entities is not None for sentence in sentences])

        def batch(windows: np.ndarray, length: int) -> dict[str, np.ndarray]:
            fields = store.batch(windows, length)
            del fields["word_positions"]
            fields["label_ids"][~has_labels[windows]] = UNTAGGED
            if not has_labels.any():
                del fields["label_ids"]
            return {**fields, "offsets": store.padded(store.tables.offsets, windows, length)}

        dump_features(store, [each.id for each in sentences], path, ("label_ids", "offsets"), batch)
        if has_labels.any():
            write_text(labels_file(path), "".join(f"{label}\n" for label in store.labels))
        return path

    def examples_of(self, store: TaggedStore) -> Sequence[Sentence]:
        return store.sentences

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


def _fault_lines(store: TaggedStore) -> list[str]:
    firsts = store.report.get("first_faults", {})
    return [f"{_FAULTS[kind]}: {store.report[kind]:,} ({first})" for kind, first in firsts.items()]
