"""Sentence-pair regression, as in STS-B, and a callback."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

import numpy as np
from scipy.stats import pearsonr, spearmanr

import mrc


class Pair(NamedTuple):
    id: str
    texts: tuple[str, str]
    label: float | None
    source: str

    @property
    def group(self) -> str:
        return " ".join(self.texts)


def parse(record: Mapping[str, str], source: str) -> Pair:
    label = None if record.get("score") in (None, "") else float(record["score"])
    if label is not None and not np.isfinite(label):
        raise ValueError(f"the score is {label}")
    return Pair(
        str(record.get("id", "")), (record["sentence1"], record["sentence2"]), label, source
    )


class SimilarityTask(mrc.Task[Pair, float]):
    architecture = "ForSimilarity"
    metrics = ("pearson", "spearman")
    signature = mrc.Signature(outputs={"similarity": ["batch"]}, float_labels={"gold": ["batch"]})

    def read(self, files: Sequence[str], settings: mrc.Settings) -> list[Pair]:
        return mrc.read_records(files, settings, parse)

    def featurize(
        self, examples: Sequence[Pair], tokenizer: mrc.Tokenizer, settings: mrc.Settings
    ) -> mrc.Features:
        texts, gold = [x.texts for x in examples], [x.label or 0.0 for x in examples]
        return mrc.text_features(examples, texts, tokenizer, settings, gold=gold)

    @property
    def network(self) -> mrc.Network:
        from mrc_similarity.head import RegressionHead  # only this needs TensorFlow

        return RegressionHead()

    def decode(self, results: Sequence[mrc.Result]) -> mrc.Predictions[float]:
        mean = np.mean([result.outputs["similarity"] for result in results], axis=0)
        return mrc.Predictions(dict(zip(results[0].features.ids(), mean.tolist())))

    def score(self, labelled: Sequence[Pair], predictions: Mapping[str, float]) -> dict[str, float]:
        gold, given = [x.label for x in labelled], [predictions.get(x.id, 0.0) for x in labelled]
        if len(set(gold)) < 2 or len(set(given)) < 2:  # a constant has no correlation
            return {"pearson": 0.0, "spearman": 0.0}
        pearson, spearman = pearsonr(gold, given)[0], spearmanr(gold, given)[0]
        return {"pearson": 100 * float(pearson), "spearman": 100 * float(spearman)}


class SmoothedLoss(mrc.Callback):
    """After each evaluation, logs the mean of the last five losses in metrics.jsonl."""

    def on_evaluate(self, state: mrc.TrainerState, scores: Mapping[str, float]) -> None:
        losses = [record["loss"] for record in state.history if "loss" in record]
        if losses:
            state.log(smoothed_loss=float(np.mean(losses[-5:])))
