"""The classification task: its head, its vote and its scores."""

from __future__ import annotations

import reprlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, NamedTuple, Sequence

import numpy as np

from evaluate.labels import softmax, tally_labels
from evaluate.tally import Tally
from mrc.settings import Settings
from mrc.tasks.classify.data import ClassifyData
from mrc.tasks.classify.lessons import LabelLessons
from mrc.tasks.classify.review import review
from mrc.tasks.classify.sample import write_sample
from mrc.tasks.review import Beside, Review
from mrc.tasks.base import BY_WINDOW, Outputs, Signature
from mrc.tasks.task import Task, Tuned, Voter
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.classify.examples import Text
from preprocess.classify.store import NO_LABEL, TextStore

if TYPE_CHECKING:
    from models.heads.network import Network


class LabelProbabilities(NamedTuple):
    ids: list[str]
    probabilities: np.ndarray  # [examples, labels]
    labels: tuple[str, ...]

    def in_order_of(self, labels: Sequence[str]) -> np.ndarray:
        columns = {label: column for column, label in enumerate(self.labels)}
        return self.probabilities[:, [columns[label] for label in labels]]


@dataclass(frozen=True)
class ClassifyTask(Task):
    pairs: bool | None = None  # whether the training data holds pairs, where that is known

    architecture = "ForSequenceClassification"
    metrics = ("accuracy", "f1", "mcc")
    teachable = True
    also_logged = ("macro_f1",)
    signature = Signature(outputs={"logits": ("batch", "labels")}, labels={"label_ids": BY_WINDOW})
    write_sample = staticmethod(write_sample)

    @property
    def data(self) -> ClassifyData:
        return ClassifyData(self.labels, self.pairs)

    @property
    def network(self) -> Network:
        from models.heads.classifier import ClassifierNetwork

        return ClassifierNetwork(len(self.labels))

    def adapted_to(self, train: TextStore, settings: Settings) -> Task:
        return replace(self, labels=train.labels, pairs=bool(train.report["pairs"]))

    def lessons(self, store: TextStore) -> LabelLessons:
        return LabelLessons(store)

    def decode(self, store: TextStore, outputs: Outputs, settings: Settings) -> LabelProbabilities:
        return LabelProbabilities(store.ids(), softmax(outputs["logits"]), self.labels)

    def vote(
        self, decoded: Sequence[LabelProbabilities], tuned: Sequence[Tuned], n_best: int
    ) -> dict[str, Any]:
        mean = np.mean([each.in_order_of(self.labels) for each in decoded], axis=0)
        ranks = np.argsort(-mean, axis=1, kind="stable")[:, :n_best]
        chances = np.take_along_axis(mean, ranks, axis=1).round(6)
        nbest = {
            key: [{"label": self.labels[n], "probability": p} for n, p in zip(*row)]
            for key, *row in zip(decoded[0].ids, ranks.tolist(), chances.tolist())
        }
        predictions = {key: listed[0]["label"] for key, listed in nbest.items()}
        return {"predictions.json": predictions, "nbest.json": nbest}

    def answer_typed(self, typed: Mapping[str, Any], voters: Sequence[Voter]) -> dict[str, Any]:
        parts = tuple(typed["text"])
        if len(parts) > 2 or not all(part.strip() for part in parts):
            raise UserError("--text takes one text or a pair, each in quotes and not empty")
        decoded = [voter.decode([Text("", parts)]) for voter in voters]
        listed = self.vote(decoded, (), voters[0].settings.n_best)["nbest.json"][""]
        return {**listed[0], "nbest": listed}

    def label_probabilities(
        self, examples: Sequence[Text], store: TextStore, outputs: Outputs, tuned: Tuned
    ) -> dict[str, float]:
        rows = zip(examples, softmax(outputs["logits"]), store.label_ids.tolist())
        return {
            text.id: 0.0 if number == NO_LABEL else float(shares[number])
            for text, shares, number in rows
            if text.label is not None
        }

    def beside(self, example: Text, prediction: str) -> Beside:
        return Beside(" ‖ ".join(example.parts), str(example.label), prediction)

    def tally(self, labelled: Sequence[Text], predictions: Mapping[str, str]) -> Tally:
        golds = [str(text.label) for text in labelled]
        return tally_labels(golds, [predictions.get(text.id) for text in labelled])

    def baselines(self, store: TextStore) -> dict[str, dict[str, Any]]:
        """Of the labels 0 and 1, F1 is that of 1, so the rarer class can score higher."""
        ranked = Counter(store.golds().values()).most_common(2)
        return {
            f"the {kind} class ({reprlib.repr(label)})": self.score(
                store.examples, dict.fromkeys(store.ids(), label)
            )
            for kind, (label, _) in zip(("commonest", "second commonest"), ranked)
        }

    def review_of(self, labelled: Sequence[Text], folder: Path) -> Review:
        predictions = self.read_predictions(folder / "predictions.json")
        return review([text for text in labelled if text.id in predictions], predictions, folder)

    def warn_of_misfit(
        self, where: str, examples: Sequence[Text], predictions: Mapping[str, str]
    ) -> None:
        golds = {text.label for text in examples if text.label is not None}
        if predictions and golds.isdisjoint([*predictions.values(), *self.labels]):
            log.warning(
                f"{where}: the predicted labels, such as {min(predictions.values())!r}, are not "
                f"the data's, such as {min(golds)!r}"
            )


FAMILY = ClassifyTask
