"""Classification: one label for a text, or for a pair of texts."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, NamedTuple, Sequence

from models.config import BertConfig, Head
from mrc.tasks.serving import Review, Signature, Voter
from mrc.tasks.task import Evaluation, Tally, Task
from mrc_base.errors import UserError

if TYPE_CHECKING:
    import numpy as np
    import tensorflow.compat.v1 as tf

    from models.layers import Mode
    from mrc.settings import Settings
    from preprocess.classify.examples import Text
    from preprocess.classify.store import TextStore
    from tokenizations.wordpiece import Tokenizer


class LabelProbabilities(NamedTuple):
    ids: list[str]
    probabilities: np.ndarray  # [examples, labels]
    labels: tuple[str, ...]


@dataclass(frozen=True)
class ClassifyTask(Task["TextStore"]):
    labels: tuple[str, ...] = ()
    pairs: bool | None = None  # whether the training data holds pairs, where that is known
    name: str = "classify"
    defaults: Mapping[str, Any] = field(default_factory=dict)

    metrics = ("accuracy", "f1", "mcc")
    also_logged = ("macro_f1",)
    sample_files = ("train.jsonl", "dev.jsonl")
    signature = Signature(("logits",), ("batch", "labels"))

    @property
    def head(self) -> Head:
        return Head("ForSequenceClassification", self.labels)

    # Data

    def examples_in(self, files: Sequence[str], settings: Settings) -> list[Text]:
        from mrc.tasks.classify.data import read

        return read(files, settings)

    def load(
        self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, split: str
    ) -> TextStore:
        from mrc.tasks.classify.data import load

        store = load(files, tokenizer, settings, split, self.labels)
        if self.pairs not in (None, bool(store.report["pairs"])):
            kinds = ("single texts", "pairs")[:: 1 if self.pairs else -1]
            raise UserError(f"{store.files}: holds {kinds[0]}, and the training data {kinds[1]}")
        return store

    def windows_of(
        self, examples: Sequence[Text], tokenizer: Tokenizer, settings: Settings
    ) -> TextStore:
        from mrc.tasks.classify.data import in_memory

        return in_memory(examples, tokenizer, settings, self.labels)

    def adapted_to(self, train: TextStore, settings: Settings) -> ClassifyTask:
        return replace(self, labels=train.labels, pairs=bool(train.report["pairs"]))

    def for_model(self, head: Head, settings: Settings) -> ClassifyTask:
        return replace(self, labels=head.labels)

    def report(self, split: str, store: TextStore, settings: Settings) -> dict[str, Any]:
        from mrc.tasks.classify.data import data_report

        return data_report(split, store, settings)

    def require_labels(self, store: TextStore) -> None:
        from mrc.tasks.classify.data import no_labels

        if store.report["unlabelled"] == len(store):
            raise no_labels(store.files)

    def dump(self, store: TextStore, folder: Path, split: str, dump_format: str) -> Path:
        from preprocess.windows.dumps import dump_features

        return dump_features(store, store.ids(), folder / f"{split}.{dump_format}")

    def write_sample(self, folder: Path) -> None:
        from mrc.tasks.classify.sample import write_sample

        write_sample(folder)

    # The network

    def outputs(self, inputs: Mapping[str, tf.Tensor], config: BertConfig, mode: Mode) -> tf.Tensor:
        from models.heads.classifier import window_logits

        return window_logits(inputs, len(self.labels), config, mode)

    def losses(self, outputs: tf.Tensor, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        import tensorflow.compat.v1 as tf

        labels = inputs["label_ids"]
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=outputs)

    # Predictions

    def decode(
        self, store: TextStore, outputs: Sequence[np.ndarray], settings: Settings
    ) -> LabelProbabilities:
        import numpy as np

        logits = np.array(outputs, np.float64)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return LabelProbabilities(
            store.ids(), weights / weights.sum(axis=1, keepdims=True), self.labels
        )

    def vote(
        self,
        decoded: Sequence[LabelProbabilities],
        tuned: Sequence[Mapping[str, float]],
        settings: Settings,
    ) -> dict[str, Any]:
        import numpy as np

        aligned = [
            each.probabilities[:, [each.labels.index(label) for label in self.labels]]
            for each in decoded
        ]
        mean = np.mean(aligned, axis=0)
        ranks = np.argsort(-mean, axis=1, kind="stable")[:, : settings.n_best]
        chances = np.take_along_axis(mean, ranks, axis=1).round(6)
        nbest = {
            key: [{"label": self.labels[n], "probability": p} for n, p in zip(*row)]
            for key, *row in zip(decoded[0].ids, ranks.tolist(), chances.tolist())
        }
        predictions = {key: listed[0]["label"] for key, listed in nbest.items()}
        return {"predictions.json": predictions, "nbest.json": nbest}

    def answer_typed(self, typed: Mapping[str, Any], voters: Sequence[Voter]) -> dict[str, Any]:
        from preprocess.classify.examples import Text

        parts = tuple(typed["text"])
        if len(parts) > 2 or not all(part.strip() for part in parts):
            raise UserError("--text takes one text or a pair, each in quotes and not empty")
        decoded = [voter.decode([Text("", parts)]) for voter in voters]
        listed = self.vote(decoded, (), voters[0].settings)["nbest.json"][""]
        return {**listed[0], "nbest": listed}

    # Scores

    def evaluate(
        self,
        store: TextStore,
        outputs: Sequence[np.ndarray],
        settings: Settings,
        tuned: Mapping[str, float] | None = None,
    ) -> Evaluation:
        from evaluate.label_metric import score_labels

        files, golds = (
            self.vote([self.decode(store, outputs, settings)], (), settings),
            store.golds(),
        )
        return Evaluation(
            score_labels(golds, files["predictions.json"]) if golds else {}, {}, files
        )

    def grade(self, examples: Sequence[Text], files: Mapping[str, Any]) -> dict[str, float]:
        from evaluate.label_metric import score_labels

        golds = {text.id: text.label for text in examples if text.label is not None}
        return score_labels(golds, files["predictions.json"]) if golds else {}

    def score_files(self, settings: Settings, predictions: Path) -> dict[str, Any]:
        from mrc.tasks.classify.scores import score_files

        return score_files(settings, predictions)

    def tally(self, gold_files: Sequence[str], predictions: Path, settings: Settings) -> Tally:
        from mrc.tasks.classify.scores import tally

        return tally(gold_files, predictions, settings)

    def review(self, gold_files: Sequence[str], seed_folder: Path, settings: Settings) -> Review:
        from mrc.tasks.classify.scores import review

        return review(gold_files, seed_folder, settings)


CLASSIFY = ClassifyTask()
