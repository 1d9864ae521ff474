"""Named entities: a tag for each word, by softmax or CRF, scored by whole entities."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from models.config import BertConfig, Head
from mrc.tasks.serving import Review, Signature, Voter
from mrc.tasks.task import Evaluation, Tally, Task, warn_of_unknown_tokens
from mrc_base.errors import UserError

if TYPE_CHECKING:
    import numpy as np
    import tensorflow.compat.v1 as tf

    from evaluate.ner.tagging import Tagged
    from models.layers import Mode
    from mrc.settings import Settings
    from preprocess.ner.examples import Sentence
    from preprocess.ner.store import TaggedStore
    from tokenizations.wordpiece import Tokenizer


@dataclass(frozen=True)
class NerTask(Task["TaggedStore"]):
    labels: tuple[str, ...] = ()
    crf: bool = False
    keeps_to_scheme: bool = True  # we tag text by its scheme's rules, but not ready features

    name = "ner"
    noun = "sentence"
    defaults = MappingProxyType({})
    metrics = ("f1",)
    also_logged = ("precision", "recall")
    sample_files = ("train.conll", "dev.conll")

    @property
    def head(self) -> Head:
        return Head("ForTokenClassification", self.labels)

    @property
    def signature(self) -> Signature:  # type: ignore[override]
        return Task.signature._replace(more_inputs=("word_positions",) if self.crf else ())

    def adapted_to(self, train: TaggedStore, settings: Settings) -> NerTask:
        from preprocess.files.tfrecords import are_tfrecords

        return NerTask(train.labels, settings.crf, not are_tfrecords(settings.train_file))

    def for_model(self, head: Head, settings: Settings) -> NerTask:
        return replace(self, labels=head.labels, crf=settings.crf)

    # Data

    def load(
        self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, split: str
    ) -> TaggedStore:
        from mrc.tasks.ner.data import load_split

        return load_split(files, tokenizer, settings, split, self.labels)

    def report(self, split: str, store: TaggedStore, settings: Settings) -> dict[str, Any]:
        from mrc.tasks.ner.data import data_report

        return data_report(split, store)

    def require_labels(self, store: TaggedStore) -> None:
        from evaluate.ner.entities import labelled

        labelled(store.sentences)

    def dump(self, store: TaggedStore, folder: Path, split: str, dump_format: str) -> Path:
        from mrc.tasks.ner.data import write_dump

        return write_dump(store, folder / f"{split}.{dump_format}")

    def write_sample(self, folder: Path) -> None:
        from mrc.tasks.ner.sample import write_sample

        write_sample(folder)

    def fingerprint(self, path: str) -> str:
        from mrc.tasks.ner.data import fingerprint

        return fingerprint(path)

    def examples_in(self, files: Sequence[str], settings: Settings) -> Sequence[Sentence]:
        from preprocess.files.tfrecords import are_tfrecords
        from preprocess.ner.files import read_sentences
        from preprocess.ner.ready import read_ready

        if are_tfrecords(files):
            return read_ready(files, self.labels)[0]
        return read_sentences(files, settings.encoding)

    def windows_of(
        self, examples: Sequence[Sentence], tokenizer: Tokenizer, settings: Settings
    ) -> TaggedStore:
        from preprocess.ner.build import build_store
        from preprocess.ner.ready import ready_store

        length = settings.max_seq_length
        store = (
            ready_store(examples, tokenizer, length, self.labels)
            if examples[0].ready
            else build_store(examples, tokenizer, length, settings.doc_stride, self.labels)
        )
        warn_of_unknown_tokens("input", store.report["unknown_token_share"])
        return store

    # The network

    def outputs(self, inputs: Mapping[str, tf.Tensor], config: BertConfig, mode: Mode) -> tf.Tensor:
        """[B, L, labels]. Outside training, a word's tag is the one with the highest score."""
        from models.heads.tagging import crf_scores, tag_logits

        logits = tag_logits(inputs, len(self.labels), config, mode)
        if self.crf and not mode.training:
            return crf_scores(logits, inputs, self._transitions())
        return logits

    def losses(self, outputs: tf.Tensor, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        from models.heads.tagging import crf_losses, softmax_losses

        if self.crf:
            return crf_losses(outputs, inputs, self._transitions())
        return softmax_losses(outputs, inputs)

    def _transitions(self) -> tf.Variable:
        from models.heads.tagging import transitions
        from preprocess.ner.tags import may_follow, scheme_of

        labels, scheme, free = self.labels, scheme_of(self.labels), not self.keeps_to_scheme
        return transitions([[free or may_follow(a, b, scheme) for b in labels] for a in labels])

    # Predictions and scores

    def decode(
        self, store: TaggedStore, outputs: Sequence[np.ndarray], settings: Settings
    ) -> list[Tagged]:
        from evaluate.ner.tagging import decode

        return decode(store, outputs)

    def vote(
        self,
        decoded: Sequence[Sequence[Tagged]],
        tuned: Sequence[Mapping[str, float]],
        settings: Settings,
    ) -> dict[str, Any]:
        from evaluate.ner.tagging import vote

        return vote(decoded)

    def grade(self, examples: Sequence[Sentence], files: Mapping[str, Any]) -> dict[str, float]:
        from evaluate.ner.entities import from_json, score

        gold = [sentence for sentence in examples if sentence.entities is not None]
        return score(gold, from_json(files["predictions.json"])) if gold else {}

    def evaluate(
        self,
        store: TaggedStore,
        outputs: Sequence[np.ndarray],
        settings: Settings,
        tuned: Mapping[str, float] | None = None,
    ) -> Evaluation:
        files = self.vote([self.decode(store, outputs, settings)], [{}], settings)
        return Evaluation(self.grade(store.sentences, files), {}, files)

    def answer_typed(self, typed: Mapping[str, Any], voters: Sequence[Voter]) -> dict[str, Any]:
        from evaluate.ner.tagging import vote
        from preprocess.ner.examples import Sentence

        text, *more = typed["text"]
        if more:
            raise UserError("--task ner takes one --text. Put it in quotes.")
        files = vote([voter.decode([Sentence("", text, None, "--text")]) for voter in voters])
        chosen = [set(entity.items()) for entity in files["predictions.json"][""]]
        kept = [e for e in files["nbest.json"][""] if any(c < e.items() for c in chosen)]
        return {"entities": sorted(kept, key=lambda entity: entity["start"])}

    def score_files(self, settings: Settings, predictions: Path) -> dict[str, Any]:
        from evaluate.ner.entities import labelled, read_entities, score, scores_by_type
        from evaluate.predictions import warn_of_unknown_ids

        sentences, found = self.examples_in(settings.dev_file, settings), read_entities(predictions)
        warn_of_unknown_ids(predictions, found, (each.id for each in sentences), settings.dev_file)
        gold = labelled(sentences)
        return {
            **score(gold, found),
            "total": len(gold),
            "unanswered": sum(sentence.id not in found for sentence in gold),
            "by_type": scores_by_type(gold, found),
        }

    def tally(self, gold_files: Sequence[str], predictions: Path, settings: Settings) -> Tally:
        from evaluate.ner.entities import counts, labelled, rates, read_entities

        gold, found = labelled(self.examples_in(gold_files, settings)), read_entities(predictions)
        return Tally(counts([each for each in gold if each.id in found], found), rates)

    def review(self, gold_files: Sequence[str], seed_folder: Path, settings: Settings) -> Review:
        from mrc.tasks.ner.scores import review

        return review(self.examples_in(gold_files, settings), seed_folder)


NER = NerTask()
