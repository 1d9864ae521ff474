"""The NER task: its two heads, its vote and its scores."""

from __future__ import annotations

import reprlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from evaluate.ner import tagging
from evaluate.ner.entities import from_json, read_entities, scores_by_type, tally_entities
from evaluate.tally import Tally
from models.config import Head
from mrc.settings import Settings
from mrc.tasks.ner.data import NerData
from mrc.tasks.ner.review import beside, review
from mrc.tasks.ner.sample import write_sample
from mrc.tasks.review import Beside, Review
from mrc.tasks.base import BY_POSITION, POSITIONS, Outputs, Signature
from mrc.tasks.task import Task, Tuned, Voter
from mrc_base.errors import UserError
from preprocess.files import limits
from preprocess.files.tfrecords import are_tfrecords
from preprocess.ner.examples import Sentence
from preprocess.ner.store import TaggedStore
from preprocess.ner.tags import may_follow, scheme_of, types_among

if TYPE_CHECKING:
    from models.heads.network import Network


@dataclass(frozen=True)
class NerTask(Task):
    crf: bool = False
    keeps_to_scheme: bool = True  # we tag text by its scheme's rules, but not ready features

    architecture = "ForTokenClassification"
    metrics = ("f1",)
    also_logged = ("precision", "recall")
    noun = "sentence"
    write_sample = staticmethod(write_sample)
    read_predictions = staticmethod(read_entities)

    @property
    def data(self) -> NerData:
        return NerData(self.labels)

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

    def adapted_to(self, train: TaggedStore, settings: Settings) -> Task:
        types = len(types_among(train.labels))
        if settings.crf and types > limits.MAX_CRF_TYPES:
            raise UserError(
                f"--crf: the training data has {types:,} types of entity, and the limit is "
                f"{limits.MAX_CRF_TYPES}. Leave out --crf, or check --label_column."
            )
        from_text = not are_tfrecords(settings.train_file)
        return replace(self, labels=train.labels, crf=settings.crf, keeps_to_scheme=from_text)

    def for_model(self, head: Head, settings: Settings) -> Task:
        return replace(self, labels=head.labels, crf=settings.crf)

    def decode(
        self, store: TaggedStore, outputs: Outputs, settings: Settings
    ) -> list[tagging.Tagged]:
        return tagging.decode(store, outputs["logits"])

    def vote(self, decoded: Sequence[Any], tuned: Sequence[Tuned], n_best: int) -> dict[str, Any]:
        return tagging.vote(decoded)

    def answer_typed(self, typed: Mapping[str, Any], voters: Sequence[Voter]) -> dict[str, Any]:
        text, *more = typed["text"]
        if more:
            raise UserError("--task ner takes one --text. Put it in quotes.")
        files = tagging.vote([each.decode([Sentence("", text, None, "--text")]) for each in voters])
        chosen = [set(entity.items()) for entity in files["predictions.json"][""]]
        kept = [e for e in files["nbest.json"][""] if any(c < e.items() for c in chosen)]
        return {"entities": sorted(kept, key=lambda entity: entity["start"])}

    def label_probabilities(
        self, examples: Sequence[Sentence], store: TaggedStore, outputs: Outputs, tuned: Tuned
    ) -> dict[str, float]:
        known = types_among(self.labels)  # the store tags any other type as no entity
        return {
            each.id: least if all(entity.type in known for entity in each.entities) else 0.0
            for each, least in zip(examples, tagging.least_likely_tags(store, outputs["logits"]))
            if each.entities is not None
        }

    def beside(self, example: Sentence, prediction: Any) -> Beside:
        return beside(example, from_json({example.id: prediction})[example.id])

    def tally(self, labelled: Sequence[Sentence], predictions: Mapping[str, Any]) -> Tally:
        return tally_entities(labelled, from_json(predictions))

    def baselines(self, store: TaggedStore) -> dict[str, dict[str, Any]]:
        labelled = self.data.labelled(store.examples)
        types = Counter(entity.type for each in labelled for entity in each.entities or ())
        return {
            f"every word as the commonest type ({reprlib.repr(type_)})": tally_entities(
                labelled, tagging.every_word_as(type_, store)
            ).scores()
            for type_, _ in types.most_common(1)
        }

    def review_of(self, labelled: Sequence[Sentence], folder: Path) -> Review:
        found = from_json(self.read_predictions(folder / "predictions.json"))
        return review([each for each in labelled if each.id in found], found, folder)

    def breakdown(
        self, labelled: Sequence[Sentence], predictions: Mapping[str, Any]
    ) -> dict[str, Any]:
        return {
            "total": len(labelled),
            "unanswered": sum(sentence.id not in predictions for sentence in labelled),
            "by_type": scores_by_type(labelled, from_json(predictions)),
        }


FAMILY = NerTask
