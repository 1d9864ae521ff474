"""Predict for the examples of data files, on one rank or on many, a shard at a time.

Batches are cut from all the windows, as in training, since other batches would change the logits'
last bits. So an example's windows lie in many shards, and answers are found in a second pass.
"""

from __future__ import annotations

import gc
import hashlib
import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterable, NamedTuple, Sequence, TypeVar

import numpy as np

from mrc import __version__
from mrc.inference.loaded import LoadedModel
from mrc.inference.outputs import batch_outputs
from mrc.inference.shards import StoredOutputs, unfinished_in, write_outputs
from mrc.inference.trained import TrainedModel
from mrc.runs.names import PREDICTION_FILES
from mrc.runs.predictions import join_predictions, write_predictions
from mrc_base.errors import UserError
from mrc_base.files import atomic_files, atomic_path, read_json, sha256_of
from mrc_base.log import held_warnings, log
from mrc_base.progress_bar import progress_bar
from preprocess.windows.batches import prediction_batches

if TYPE_CHECKING:
    from mrc.cluster import Cluster

T = TypeVar("T")

WINDOWS_IN_SHARD, EXAMPLES_IN_SHARD = 512, 1000


class Written(NamedTuple):
    paths: list[Path]
    predictions: dict[str, Any]  # what predictions.json holds


class _Computed(NamedTuple):
    """What one model made of all the examples."""

    model: TrainedModel
    outputs: StoredOutputs
    example_of_window: np.ndarray

    def decode(self, examples: Sequence[Any], first: int) -> Any:
        """What it found in `examples`, which begin at the one numbered `first`."""
        model = self.model
        with held_warnings():  # they were given for the whole input
            store = model.task.data.windows_of(examples, model.tokenizer, model.settings)
        start = int(np.searchsorted(self.example_of_window, first))
        return model.task.decode(
            store, self.outputs.between(start, start + len(store)), model.settings
        )


def predict_into(
    folder: Path,
    models: Sequence[TrainedModel],
    examples: Sequence[Any],
    top_k: int | None,
    cluster: Cluster | None,
) -> Written | None:
    """Rank 0 writes the prediction files. One model is in memory at a time."""
    weights = [model.weights_fingerprint() for model in models]
    identity = {
        "release": __version__,
        "input": _digest(map(_content, examples)),
        "settings": [
            (model.saved_settings(), model.tokenizer.fingerprint, sha256_of(model.files.config))
            for model in models
        ],
        "weights": weights,
    }
    if cluster:
        cluster.require_alike(identity)
    with ExitStack() as held:
        name = _digest([identity, WINDOWS_IN_SHARD, EXAMPLES_IN_SHARD])
        shards = _from_chief(cluster, lambda: held.enter_context(unfinished_in(folder, name)))
        computed = []
        for number, (model, fingerprint) in enumerate(zip(models, weights), start=1):
            label = f"model {number} of {len(models)}"
            own = shards / f"outputs-{number}"
            computed.append(_compute(model, fingerprint, examples, own, label, cluster))
            gc.collect()  # a graph is full of cycles, so it would linger
        if cluster and not cluster.is_chief:
            return None
        answers = shards / f"answers-{top_k or 'all'}"
        return _join(_answer(list(filter(None, computed)), examples, top_k, answers), folder)


def _compute(
    model: TrainedModel,
    fingerprint: str,
    examples: Sequence[Any],
    folder: Path,
    label: str,
    cluster: Cluster | None,
) -> _Computed | None:
    """Run the network over the shards that `folder` lacks. Only rank 0 gets a result."""
    is_chief = cluster is None or cluster.is_chief
    loaded = LoadedModel(model, cluster)
    if model.weights_fingerprint() != fingerprint:
        raise UserError(f"{model.files.name}: its weights changed while being read. Run again.")
    store = model.task.data.windows_of(examples, model.tokenizer, model.settings)
    assert model.settings.micro_batch is not None
    batches = prediction_batches(store.lengths[np.arange(len(store))], model.settings.micro_batch)
    shards = {folder / f"{number}.npy": shard for number, shard in enumerate(_shards_of(batches))}

    lacking = _from_chief(cluster, lambda: [path for path in shards if not path.exists()])
    done = len(batches) - sum(len(shards[path]) for path in lacking)
    if done:
        log.info(f"Resuming {label} at batch {done:,} of {len(batches):,}")
    with progress_bar(label, len(batches), "batch", done, is_chief) as bar:
        for path in lacking:
            outputs = batch_outputs(
                shards[path], lambda windows: loaded.run(store, windows), cluster, bar
            )
            if is_chief:
                write_outputs(path, shards[path], outputs)
    if not is_chief:
        return None
    return _Computed(model, StoredOutputs(list(shards), len(store)), store.example_index)


def _shards_of(batches: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
    shards: list[list[np.ndarray]] = []
    for batch in batches:
        if not shards or sum(map(len, shards[-1])) >= WINDOWS_IN_SHARD:
            shards.append([])
        shards[-1].append(batch)
    return shards


def _answer(
    computed: Sequence[_Computed], examples: Sequence[Any], top_k: int | None, folder: Path
) -> list[Path]:
    """A folder of prediction files for each shard of the examples."""
    leader, tuned = computed[0].model, [each.model.tuned for each in computed]
    shards = {first: folder / str(first) for first in range(0, len(examples), EXAMPLES_IN_SHARD)}
    lacking = [first for first, path in shards.items() if not path.exists()]
    with progress_bar("answers", len(shards), "shard", len(shards) - len(lacking)) as bar:
        for first in lacking:
            own = examples[first : first + EXAMPLES_IN_SHARD]
            decoded = [each.decode(own, first) for each in computed]
            files = leader.task.vote(decoded, tuned, leader.settings.n_best)
            files["nbest.json"] = {
                key: leader.task.best_of(listed, top_k)
                for key, listed in files["nbest.json"].items()
            }
            with atomic_path(shards[first]) as draft:
                write_predictions(draft, files)
            bar.update()
    return list(shards.values())


def _join(shards: Sequence[Path], folder: Path) -> Written:
    names = [name for name in PREDICTION_FILES if (shards[0] / name).exists()]
    with atomic_files(folder, PREDICTION_FILES) as draft:
        for name in names:
            join_predictions([shard / name for shard in shards], draft / name)
        predictions = read_json(draft / "predictions.json")
    return Written([folder / name for name in names], predictions)


def _from_chief(cluster: Cluster | None, work: Callable[[], T]) -> T:
    return cluster.from_chief(work) if cluster else work()


def _content(value: Any) -> Any:
    """An example as it was read, without the name of its file, which may move."""
    if hasattr(value, "_fields"):
        return [_content(each) for name, each in zip(value._fields, value) if name != "source"]
    return value


def _digest(values: Iterable[Any]) -> str:
    digest, encoder = hashlib.sha256(), json.JSONEncoder(default=lambda array: array.tolist())
    for value in values:
        digest.update(encoder.encode(value).encode("ascii"))
    return digest.hexdigest()[:32]
