"""Predict for the examples of data files, on one rank or on many, a shard at a time."""

from __future__ import annotations

import gc
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, NamedTuple, Sequence

from mrc.inference.computed import (
    Computed,
    compute,
    content_of,
    description_of,
    digest,
    from_chief,
)
from mrc.inference.shards import lacking_among, new_shard, unfinished_in
from mrc.inference.trained import TrainedModel
from mrc.runs.names import LABEL_PROBABILITIES, MISTAKES_FILES, PREDICTION_FILES
from mrc.runs.predictions import join_predictions, write_predictions
from mrc_base.files import read_json
from mrc_base.own_files import OwnFiles
from mrc_base.progress_bar import progress_bar

if TYPE_CHECKING:
    from mrc.cluster import Cluster

EXAMPLES_IN_SHARD = 1000
OUTPUT_FILES = (*PREDICTION_FILES, *MISTAKES_FILES)

# Writes `MISTAKES_FILES` into a folder, given folders with label probabilities and predictions.
Reviewer = Callable[[Path, Sequence[Path]], object]


class Written(NamedTuple):
    paths: list[Path]
    predictions: dict[str, Any]  # what predictions.json holds


def predict_into(
    folder: Path,
    models: Sequence[TrainedModel],
    examples: Sequence[Any],
    top_k: int | None,
    cluster: Cluster | None,
    reviewer: Reviewer | None = None,
) -> Written | None:
    """Rank 0 writes the prediction files. One model is in memory at a time.

    A `reviewer` is for labelled examples. Its files appear together with the others.
    """
    weights = [model.weights_fingerprint() for model in models]
    identity = {
        "input": digest(map(content_of, examples)),
        "settings": list(map(description_of, models)),
        "weights": weights,
    }
    if cluster:
        cluster.require_alike(identity)
    with ExitStack() as held:
        name = digest([identity, EXAMPLES_IN_SHARD])
        shards = from_chief(cluster, lambda: held.enter_context(unfinished_in(folder, name)))
        computed = []
        for number, (model, fingerprint) in enumerate(zip(models, weights), start=1):
            label = f"model {number} of {len(models)}"
            own = shards / f"outputs-{number}"
            computed.append(compute(model, fingerprint, examples, own, label, cluster))
            gc.collect()  # a graph is full of cycles, so it would linger
        if cluster and not cluster.is_chief:
            return None
        answers = shards / f"{'reviewed' if reviewer else 'answers'}-{top_k or 'all'}"
        parts = _answer(list(filter(None, computed)), examples, top_k, bool(reviewer), answers)
        return _join(parts, folder, reviewer)


def _answer(
    computed: Sequence[Computed],
    examples: Sequence[Any],
    top_k: int | None,
    labelled: bool,
    folder: Path,
) -> list[Path]:
    """A folder of prediction files for each shard of the examples."""
    shards = {folder / str(first): first for first in range(0, len(examples), EXAMPLES_IN_SHARD)}
    lacking = lacking_among(shards)
    with progress_bar("answers", len(shards), "shard", len(shards) - len(lacking)) as bar:
        for shard in lacking:
            first = shards[shard]
            own = examples[first : first + EXAMPLES_IN_SHARD]
            files = _files_of(computed, own, first, top_k, labelled)
            with new_shard(shard) as draft:
                write_predictions(draft, files)
            bar.update()
    return list(shards)


def _files_of(
    computed: Sequence[Computed],
    examples: Sequence[Any],
    first: int,
    top_k: int | None,
    labelled: bool,
) -> dict[str, Any]:
    decoded, of_labels = [], []
    for each in computed:
        model, (store, outputs) = each.model, each.read(examples, first)
        decoded.append(model.task.decode(store, outputs, model.settings))
        if labelled:
            of_labels.append(model.task.label_probabilities(examples, store, outputs, model.tuned))
    leader, tuned = computed[0].model, [each.model.tuned for each in computed]
    files = leader.task.vote(decoded, tuned, leader.settings.n_best)
    files["nbest.json"] = {
        key: leader.task.best_of(listed, top_k) for key, listed in files["nbest.json"].items()
    }
    if labelled:
        files[LABEL_PROBABILITIES] = {
            key: sum(each[key] for each in of_labels) / len(of_labels) for key in of_labels[0]
        }
    return files


def _join(shards: Sequence[Path], folder: Path, reviewer: Reviewer | None) -> Written:
    with OwnFiles(folder).replacing(OUTPUT_FILES) as draft:
        for name in PREDICTION_FILES:
            if (shards[0] / name).exists():
                join_predictions([shard / name for shard in shards], draft / name)
        if reviewer:
            reviewer(draft, shards)
        paths = [folder / name for name in OUTPUT_FILES if (draft / name).exists()]
        predictions = read_json(draft / "predictions.json")
    return Written(paths, predictions)
