"""Classify a text, or a pair of texts."""

from __future__ import annotations

import reprlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Callable,
    Mapping,
    Sequence,
    cast,
)

import numpy as np

from evaluate.labels import scores_by_label, softmax, tally_labels
from evaluate.predictions import read_predictions
from evaluate.tally import Tally
from mrc.settings import Settings
from mrc.tasks.base import (
    BY_WINDOW,
    Predictions,
    Result,
    Scores,
    Signature,
    Task,
)
from mrc.tasks.classify.sample import write_sample
from mrc.tasks.inspection import Inspector, plain
from mrc.tasks.protocols import (
    Checks,
    Distillable,
    Duplicates,
    FileFormats,
    HasSample,
    Inspectable,
    Reviewable,
    Servable,
    Tallied,
    TeacherTargets,
    teacher_softmax,
)
from mrc.tasks.review import Comparison, Review, ShownTable, read_confidences
from mrc.tasks.scoring import score_examples
from mrc.tasks.splits import files_of, warn_of_truncation, warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from mrc_base.log import log
from preprocess.classify.examples import Text, no_labels, refuse_suspicious_labels
from preprocess.classify.files import Columns, read_texts
from preprocess.classify.store import NO_LABEL, TextStore, build_store, load_store
from preprocess.files.records import warn_of
from preprocess.windows.cache import DataSource
from preprocess.windows.features import Features
from tokenizations.tokenizer import Tokenizer

if TYPE_CHECKING:
    from models.heads.network import Network

_COUNTS = {"pairs": "pairs", "unlabelled": "without a label", "empty": "with an empty text"}
_CONFUSIONS_SHOWN = 20


@dataclass(frozen=True)
class ClassifyTask(
    Tallied[Text, str],
    Servable[Text],
    Reviewable[Text, str],
    Distillable[Text],
    Inspectable,
    HasSample,
    Checks[Text, str],
    Duplicates[Text],
    FileFormats[str],
    Task[Text, str],
):
    pairs: bool | None = None  # whether the training data holds pairs, where that is known

    architecture = "ForSequenceClassification"
    metrics = ("accuracy", "f1", "mcc")
    also_logged = ("macro_f1",)
    pipeline_tag = "text-classification"
    signature = Signature(outputs={"logits": ("batch", "labels")}, labels={"label_ids": BY_WINDOW})

    # Data

    def read(self, files: Sequence[str], settings: Settings) -> list[Text]:
        return read_texts(files, _columns(settings), settings.encoding, self.labels)

    def featurize(
        self, examples: Sequence[Text], tokenizer: Tokenizer, settings: Settings
    ) -> TextStore:
        store = build_store(examples, tokenizer, window_shape(settings), self.labels)
        self._require_like_training("the input", store)
        _warn_of_losses("input", store, settings)
        return store

    def load(
        self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str
    ) -> TextStore:
        shape = window_shape(settings)
        store = load_store(source, tokenizer, shape, _columns(settings), self.labels)
        if settings.strict:
            store.faults.refuse("example")
        self._require_like_training(str(source), store)
        if not settings.labels_as_written:
            refuse_suspicious_labels(str(source), store.golds().values(), store.labels, split)
        return store

    def summarize(self, split: str, features: Features, settings: Settings) -> dict[str, object]:
        store = cast(TextStore, features)
        golds, unseen = store.golds(), _unseen(store)
        counts = Counter(golds.values())
        report = {
            **store.report,
            "distinct_labels": len(counts),
            "with_unseen_label": len(unseen),
            "labels": list(store.labels),
            "label_counts": [counts[label] for label in store.labels],
            "unseen_labels": sorted(set(unseen.values())),
            "with_unseen_label_ids": list(unseen),
        }
        facts = [f"{len(store):,} examples of {len(counts):,} labels"]
        facts += [f"{report[kind]:,} {words}" for kind, words in _COUNTS.items() if report[kind]]
        log.info(f"{split}: {'; '.join(facts)}")
        _warn_of_losses(split, store, settings)
        return dict(sorted(report.items(), key=lambda item: isinstance(item[1], list)))

    def _require_like_training(self, name: str, store: TextStore) -> None:
        if self.pairs not in (None, bool(store.report["pairs"])):
            kinds = ("single texts", "pairs")[:: 1 if self.pairs else -1]
            raise UserError(f"{name}: holds {kinds[0]}, and the training data {kinds[1]}")

    def write_sample(self, folder: Path) -> tuple[Path, Path]:
        return write_sample(folder)

    def inspector(self, split: str, features: Features, vocabulary: Sequence[str]) -> Inspector:
        return _TextInspector(split, features, vocabulary)

    # Model

    @property
    def network(self) -> Network:
        from models.heads.classifier import ClassifierNetwork

        return ClassifierNetwork(len(self.labels))

    def for_training(self, train: Features, settings: Settings) -> ClassifyTask:
        store = cast(TextStore, train)
        return replace(self, labels=store.labels, pairs=bool(store.report["pairs"]))

    def teacher_targets(self, features: Features) -> TeacherTargets[Text]:
        return _LabelTargets(cast(TextStore, features))

    # Results

    def decode(self, results: Sequence[Result]) -> Predictions[str]:
        return self.ranked(results)

    def ranked(
        self,
        results: Sequence[Result],
        function: Callable[[Sequence[np.ndarray]], np.ndarray] = softmax,
    ) -> Predictions[str]:
        """Rank the labels by the models' mean score. `function` turns logits into scores."""

        def scores_of(result: Result) -> np.ndarray:  # each model has its own order of labels
            columns = {label: column for column, label in enumerate(result.task.labels)}
            return function(result.outputs["logits"])[:, [columns[x] for x in self.labels]]

        mean = np.mean(list(map(scores_of, results)), axis=0)
        ranks = np.argsort(-mean, axis=1, kind="stable")[:, : results[0].settings.n_best]
        scores = np.take_along_axis(mean, ranks, axis=1).round(6)
        nbest = {
            key: [{"label": self.labels[n], "probability": p} for n, p in zip(*row)]
            for key, *row in zip(results[0].features.ids(), ranks.tolist(), scores.tolist())
        }
        return Predictions({key: listed[0]["label"] for key, listed in nbest.items()}, nbest)

    def tally(self, labelled: Sequence[Text], predictions: Mapping[str, str]) -> Tally:
        golds = [str(text.label) for text in labelled]
        return tally_labels(golds, [predictions.get(text.id) for text in labelled])

    def read_predictions(self, path: Path) -> Mapping[str, str]:
        return read_predictions(path)

    def parse_input(self, inputs: Mapping[str, Sequence[str]]) -> list[Text]:
        parts = tuple(inputs["text"])
        if len(parts) > 2 or not all(part.strip() for part in parts):
            raise UserError("--text takes one text or a pair, each in quotes and not empty")
        return [Text("", parts)]

    def reply(self, examples: Sequence[Text], results: Sequence[Result]) -> JsonObject:
        listed = self.decode(results).candidates("")
        return {**listed[0], "nbest": listed}

    # Errors in the data and in the predictions

    def examples_of(self, split: str, features: Features, settings: Settings) -> list[Text]:
        used = set(features.ids())  # the cache keeps labels, but no texts
        return [text for text in self.read(files_of(settings, split), settings) if text.id in used]

    def scorable(self, examples: Sequence[Text]) -> Sequence[Text]:
        raise no_labels(examples[0].source)

    def warn_of_mismatch(
        self, where: str, examples: Sequence[Text], predictions: Mapping[str, str]
    ) -> None:
        golds = {text.label for text in examples if text.label is not None}
        if predictions and golds.isdisjoint([*predictions.values(), *self.labels]):
            log.warning(
                f"{where}: the predicted labels, such as {min(predictions.values())!r}, are not "
                f"the data's, such as {min(golds)!r}"
            )

    def baselines(self, dev: Features) -> dict[str, Scores]:
        # Of the labels 0 and 1, F1 is that of 1, so the rarer class can score higher.
        ranked = Counter(cast(TextStore, dev).golds().values()).most_common(2)
        return {
            f"the {kind} class ({reprlib.repr(label)})": score_examples(
                self, dev.examples, dict.fromkeys(dev.ids(), label)
            )
            for kind, (label, _) in zip(("commonest", "second commonest"), ranked)
        }

    def review(self, labelled: Sequence[Text], folder: Path) -> Review:
        predictions = self.read_predictions(folder / "predictions.json")
        return _review([text for text in labelled if text.id in predictions], predictions, folder)

    def label_probabilities(self, examples: Sequence[Text], result: Result) -> dict[str, float]:
        label_ids = cast(TextStore, result.features).label_ids.tolist()
        return {
            text.id: 0.0 if number == NO_LABEL else float(shares[number])
            for text, shares, number in zip(examples, softmax(result.outputs["logits"]), label_ids)
            if text.label is not None
        }

    def compare(self, example: Text, prediction: str) -> Comparison:
        return Comparison(" ‖ ".join(example.parts), str(example.label), prediction)


class _LabelTargets(TeacherTargets[Text]):
    """The teachers' probability for each label of each text."""

    def __init__(self, store: TextStore) -> None:
        self._labels = store.labels
        self._window_of = {key: window for window, key in enumerate(store.ids())}
        self.probabilities = np.zeros((len(store), len(store.labels)), np.float32)

    def add(self, examples: Sequence[Text], teacher: Result, temperature: float) -> None:
        columns = [teacher.task.labels.index(label) for label in self._labels]
        for text, logits in zip(examples, teacher.outputs["logits"]):
            if text.id in self._window_of:
                shares = teacher_softmax(logits[columns] / temperature, text)
                self.probabilities[self._window_of[text.id]] += shares

    def batch(self, windows: np.ndarray, length: int) -> np.ndarray:
        return self.probabilities[windows, None]


class _TextInspector(Inspector[Text]):
    def describe(self, example: Text) -> list[tuple[str, str]]:
        return [("from", plain(example.source)), *(("text", repr(x)) for x in example.parts)]

    def mark(self, example: Text, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        if example.label is None:
            return "no label", tokens
        number = int(self.field("label_ids", window))
        known = "which training lacks" if number == NO_LABEL else f"number {number}"
        return f"label: {example.label!r}, {known}", tokens


def _columns(settings: Settings) -> Columns:
    return Columns(tuple(settings.text_columns), settings.label_column)


def _unseen(store: TextStore) -> dict[str, str]:
    known = set(store.labels)
    return {key: label for key, label in store.golds().items() if label not in known}


def _warn_of_losses(split: str, store: TextStore, settings: Settings) -> None:
    warn_of_truncation(split, store.report["truncated"], settings)
    unseen = Counter(_unseen(store).values())
    warn_of(
        f"{split}: labels unseen in training, whose examples count as wrong",
        [f"{label!r} in {count:,}" for label, count in unseen.most_common()],
    )
    warn_of_unknown_tokens(split, store.report["unknown_token_share"])


def _review(texts: Sequence[Text], predictions: Mapping[str, str], seed_folder: Path) -> Review:
    if not texts:
        return Review(0)
    answered = [(text, predictions[text.id]) for text in texts]
    sure = read_confidences(seed_folder, "each id needs a list of label and probability")
    wrong = [(text, label) for text, label in answered if label != text.label]
    wrong.sort(key=lambda mistake: -sure.get(mistake[0].id, 0))
    confusions = Counter((text.label, label) for text, label in wrong)
    by_label = scores_by_label([str(t.label) for t in texts], [label for _, label in answered])
    by_label.sort(key=lambda row: row[-1])
    tables = [
        ShownTable(
            "By label, worst first", ["label", "examples", "precision", "recall", "F1"], by_label
        ),
        ShownTable(
            "Most often confused",
            ["label", "predicted", "examples"],
            [(*labels, count) for labels, count in confusions.most_common(_CONFUSIONS_SHOWN)],
        ),
    ]
    mistakes = ShownTable(
        "Most confident first",
        ["id", "text", "label", "predicted", "confidence"],
        [(t.id, " ‖ ".join(t.parts), t.label, label, sure.get(t.id)) for t, label in wrong],
    )
    confidences = [(sure[t.id], float(label == t.label)) for t, label in answered if t.id in sure]
    return Review(len(answered), tables, mistakes, confidences or None)
