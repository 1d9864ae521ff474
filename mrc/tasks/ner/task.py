"""Find named entities, by tagging each word, with or without a CRF."""

from __future__ import annotations

import hashlib
import reprlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    ClassVar,
    List,
    Mapping,
    Sequence,
    cast,
)

from evaluate.ner import tagging
from evaluate.ner.entities import from_json, labelled, read_entities, scores_by_type, tally_entities
from evaluate.tally import Tally
from models.config import Head
from mrc.settings import Settings
from mrc.tasks.base import (
    BY_POSITION,
    POSITIONS,
    Predictions,
    Result,
    Scores,
    Signature,
    Task,
)
from mrc.tasks.inspection import Inspector, plain
from mrc.tasks.ner.review import compare, review
from mrc.tasks.ner.sample import write_sample
from mrc.tasks.protocols import (
    Checks,
    Duplicates,
    FileFormats,
    HasSample,
    Inspectable,
    Reviewable,
    Servable,
    Tallied,
)
from mrc.tasks.review import Comparison, Review
from mrc.tasks.splits import counts_first, warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, sha256_of, write_text
from mrc_base.log import log
from preprocess.files import limits
from preprocess.files.tfrecords import are_tfrecords
from preprocess.ner.examples import Sentence, TagColumns
from preprocess.ner.files import read_sentences
from preprocess.ner.store import (
    TaggedStore,
    build_store,
    labels_file,
    load_store,
    read_pretokenized,
)
from preprocess.ner.tags import UNTAGGED, may_follow, scheme_of, types_among
from preprocess.windows.cache import DataSource
from preprocess.windows.dumps import write_dump
from preprocess.windows.features import Features
from preprocess.windows.parts import normalize_text
from tokenizations.tokenizer import Tokenizer

if TYPE_CHECKING:
    from models.heads.network import Network

Entities = List[JsonObject]  # a sentence's, as predictions.json lists them

_FAULTS = {
    "repaired": "sentences whose labels were repaired",
    "unaligned": "entities with an edge inside a word, which cannot be predicted exactly",
    "overlapping": "entities that overlap a longer one, which are scored but not learned",
    "dropped": "sentences dropped from training",
}


@dataclass(frozen=True)
class NerTask(
    Tallied[Sentence, Entities],
    Servable[Sentence],
    Reviewable[Sentence, Entities],
    Inspectable,
    HasSample,
    Checks[Sentence, Entities],
    Duplicates[Sentence],
    FileFormats[Entities],
    Task[Sentence, Entities],
):
    crf: bool = False
    keeps_to_scheme: bool = True  # whether the CRF forbids transitions that the tag scheme does

    architecture = "ForTokenClassification"
    metrics = ("f1",)
    also_logged = ("precision", "recall")
    noun = "sentence"
    pipeline_tag = "token-classification"
    tokenizer_options: ClassVar = {"spaced_words": True}  # its words are tokenised one by one
    extra_dump_files = (labels_file("dump").name,)

    # Data

    def read(self, files: Sequence[str], settings: Settings) -> Sequence[Sentence]:
        if are_tfrecords(files):
            return read_pretokenized(files, self.labels)[0]
        return read_sentences(files, settings.encoding, _columns(settings))

    def labelled(self, examples: Sequence[Sentence]) -> list[Sentence]:
        return [each for each in examples if each.entities is not None]

    def featurize(
        self, examples: Sequence[Sentence], tokenizer: Tokenizer, settings: Settings
    ) -> TaggedStore:
        store = build_store(examples, tokenizer, window_shape(settings), self.labels)
        warn_of_unknown_tokens("input", store.report["unknown_token_share"])
        return store

    def load(
        self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str
    ) -> TaggedStore:
        store = load_store(
            source, tokenizer, window_shape(settings), self.labels, _columns(settings)
        )
        if source.training and not store.report["entities"]:
            labelled(store.examples)
            raise UserError(f"{source}: no sentence has an entity to train on")
        if settings.strict:
            store.faults.refuse("sentence")
        return store

    def summarize(self, split: str, features: Features, settings: Settings) -> dict[str, object]:
        store = cast(TaggedStore, features)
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
        return counts_first(report)

    def dump(self, features: Features, path: Path) -> Path:
        """Also write the labels.txt that names the dump's label_ids."""
        store = cast(TaggedStore, features)
        write_dump(store, path)
        if store.has_labels:
            write_text(labels_file(path), "".join(f"{label}\n" for label in store.labels))
        return path

    def fingerprint(self, path: str) -> str:
        """Hash a TFRecord file together with its labels.txt, which gives its tags their meaning."""
        names = labels_file(path)
        if not (are_tfrecords([path]) and names.exists()):
            return sha256_of(path)
        return hashlib.sha256((sha256_of(path) + sha256_of(names)).encode("ascii")).hexdigest()

    def write_sample(self, folder: Path) -> tuple[Path, Path]:
        return write_sample(folder)

    def inspector(self, split: str, features: Features, vocabulary: Sequence[str]) -> Inspector:
        return _SentenceInspector(split, features, vocabulary)

    # Model

    @property
    def signature(self) -> Signature:
        return Signature(
            outputs={"logits": (*BY_POSITION, "labels")},
            labels={"label_ids": BY_POSITION},
            more_inputs={"word_positions": POSITIONS} if self.crf else {},
        )

    @property
    def network(self) -> Network:
        from models.heads.tagging import CrfNetwork, TaggingNetwork

        if not self.crf:
            return TaggingNetwork(len(self.labels))
        labels, scheme, free = self.labels, scheme_of(self.labels), not self.keeps_to_scheme
        allowed = [[free or may_follow(a, b, scheme) for b in labels] for a in labels]
        return CrfNetwork(len(labels), allowed)

    def for_training(self, train: Features, settings: Settings) -> NerTask:
        labels = cast(TaggedStore, train).labels
        types = len(types_among(labels))
        if settings.crf and types > limits.MAX_CRF_TYPES:
            raise UserError(
                f"--crf: the training data has {types:,} types of entity, and the limit is "
                f"{limits.MAX_CRF_TYPES}. Leave out --crf, or check --label_column."
            )
        from_text = not are_tfrecords(settings.train_file)
        return replace(self, labels=labels, crf=settings.crf, keeps_to_scheme=from_text)

    def for_model(self, head: Head, settings: Settings) -> NerTask:
        return replace(self, labels=head.labels, crf=settings.crf)

    # Results

    def decode(self, results: Sequence[Result]) -> Predictions[Entities]:
        files = tagging.ensemble_files(
            [tagging.decode(cast(TaggedStore, x.features), x.outputs["logits"]) for x in results]
        )
        return Predictions(files["predictions.json"], files["nbest.json"])

    def tally(self, labelled: Sequence[Sentence], predictions: Mapping[str, Entities]) -> Tally:
        return tally_entities(labelled, from_json(predictions))

    def breakdown(
        self, labelled: Sequence[Sentence], predictions: Mapping[str, Entities]
    ) -> dict[str, object]:
        return {
            "total": len(labelled),
            "unanswered": sum(sentence.id not in predictions for sentence in labelled),
            "by_type": scores_by_type(labelled, from_json(predictions)),
        }

    def read_predictions(self, path: Path) -> Mapping[str, Entities]:
        return read_entities(path)

    def parse_input(self, inputs: Mapping[str, Sequence[str]]) -> list[Sentence]:
        text, *more = inputs["text"]
        if more:
            raise UserError("--task ner takes one --text. Put it in quotes.")
        return [Sentence("", text, None, "--text")]

    def reply(self, examples: Sequence[Sentence], results: Sequence[Result]) -> JsonObject:
        predictions = self.decode(results)
        chosen = [set(entity.items()) for entity in predictions.best[""]]
        kept = [e for e in predictions.candidates("") if any(c < e.items() for c in chosen)]
        return {"entities": sorted(kept, key=lambda entity: entity["start"])}

    # Errors in the data and in the predictions

    def disagree(self, one: Sentence, other: Sentence) -> bool:
        return _named(one) != _named(other)

    def scorable(self, examples: Sequence[Sentence]) -> Sequence[Sentence]:
        return labelled(examples)

    def baselines(self, dev: Features) -> dict[str, Scores]:
        scored = labelled(dev.examples)
        types = Counter(entity.type for each in scored for entity in each.entities or ())
        return {
            f"every word as the commonest type ({reprlib.repr(type_)})": tally_entities(
                scored, tagging.every_word_as(type_, cast(TaggedStore, dev))
            ).scores()
            for type_, _ in types.most_common(1)
        }

    def review(self, labelled: Sequence[Sentence], folder: Path) -> Review:
        found = from_json(self.read_predictions(folder / "predictions.json"))
        return review([each for each in labelled if each.id in found], found, folder)

    def label_probabilities(self, examples: Sequence[Sentence], result: Result) -> dict[str, float]:
        known = types_among(self.labels)  # the store tags any other type as no entity
        store, logits = cast(TaggedStore, result.features), result.outputs["logits"]
        return {
            each.id: least if all(entity.type in known for entity in each.entities) else 0.0
            for each, least in zip(examples, tagging.least_likely_tags(store, logits))
            if each.entities is not None
        }

    def compare(self, example: Sentence, prediction: Entities) -> Comparison:
        return compare(example, from_json({example.id: prediction})[example.id])


class _SentenceInspector(Inspector[Sentence]):
    """Puts a tag on the first token of each word of an entity."""

    def describe(self, example: Sentence) -> list[tuple[str, str]]:
        source = [("from", plain(example.source))]
        if example.pretokenized:  # it has no text
            return source
        entities = ", ".join(
            f"{example.text[start:end]!r} is {plain(type_)}"
            for start, end, type_ in example.entities or ()
        )
        labels = "not labelled" if example.entities is None else entities or "none"
        return [*source, ("text", repr(example.text)), ("entities", labels)]

    def mark(self, example: Sentence, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        if example.entities is None:
            return "no label", tokens
        labels, numbers = cast(TaggedStore, self.features).labels, self.field("label_ids", window)
        tags = ["O" if number == UNTAGGED else labels[number] for number in numbers]
        marked = [x if tag == "O" else f"{x}/{plain(tag)}" for x, tag in zip(tokens, tags)]
        return "label: a tag on each word's first token, O where none is shown", marked


def _named(sentence: Sentence) -> list[tuple[str, str]]:
    """List its entities by their words, which stay the same however the text is spaced."""
    return [
        (normalize_text(sentence.text[start:end]) or f"{start}-{end}", type_)
        for start, end, type_ in sorted(sentence.entities or ())
    ]


def _columns(settings: Settings) -> TagColumns:
    if len(settings.text_columns) > 1:
        raise UserError("--task ner takes one of --text_columns: that of the words")
    return TagColumns(next(iter(settings.text_columns), None), settings.label_column)
