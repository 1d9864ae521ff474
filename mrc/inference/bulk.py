"""Predict for the examples of data files, on one rank or on many."""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING, Any, Sequence

from mrc.inference.loaded import LoadedModel
from mrc.inference.trained import TrainedModel

if TYPE_CHECKING:
    from mrc.cluster import Cluster


def predict_examples(
    models: Sequence[TrainedModel], examples: Sequence[Any], cluster: Cluster | None
) -> dict[str, Any]:
    """The prediction files' content, by name, on rank 0. One model is in memory at a time."""
    is_chief = cluster is None or cluster.is_chief
    decoded = []
    for number, model in enumerate(models, start=1):
        loaded = LoadedModel(model, cluster)
        read = loaded.read(examples, label=f"model {number} of {len(models)}")
        if is_chief:
            decoded.append(loaded.decode(read))
        del loaded, read
        gc.collect()  # a graph is full of cycles, so it would linger
    if not is_chief:
        return {}
    return models[0].task.vote(
        decoded, [model.tuned for model in models], models[0].settings.n_best
    )


def require_alike(
    models: Sequence[TrainedModel], files: Sequence[str], encoding: str | None, cluster: Cluster
) -> None:
    cluster.require_alike(
        {
            "input": [models[0].task.data.fingerprint(file) for file in files],
            "encoding": encoding,
            "settings": [(model.saved_settings(), model.tokenizer.fingerprint) for model in models],
            "weights": [model.weights_fingerprint() for model in models],
        }
    )
