"""One model's outputs for many examples, worked out on all ranks, a shard at a time, to resume.

Batches are cut from all the windows, as in training, since other batches would change the logits'
last bits. So an example's windows lie in many shards, and are read back in a second pass.
"""

from __future__ import annotations

import hashlib
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Container, Iterable, NamedTuple, Sequence, TypeVar

import numpy as np

from mrc_base import __version__
from mrc.inference.loaded import LoadedModel, Read
from mrc.inference.outputs import batch_outputs
from mrc.inference.shards import FORMAT, StoredOutputs, lacking_among, write_outputs
from mrc.inference.trained import TrainedModel
from mrc_base.errors import UserError
from mrc_base.files import sha256_of
from mrc_base.log import held_warnings, log
from mrc_base.progress_bar import progress_bar
from preprocess.windows.batches import prediction_batches

if TYPE_CHECKING:
    from mrc.cluster import Cluster

T = TypeVar("T")

WINDOWS_IN_SHARD = 512


class Computed(NamedTuple):
    model: TrainedModel
    outputs: StoredOutputs
    example_of_window: np.ndarray

    def read(self, examples: Sequence[Any], first: int) -> Read:
        """The windows and outputs of `examples`, which begin at the one numbered `first`."""
        model = self.model
        with held_warnings():  # they were given for the whole input
            store = model.task.data.windows_of(examples, model.tokenizer, model.settings)
        start = int(np.searchsorted(self.example_of_window, first))
        return store, self.outputs.between(start, start + len(store))

    def decode(self, examples: Sequence[Any], first: int) -> Any:
        return self.model.task.decode(*self.read(examples, first), self.model.settings)


def compute(
    model: TrainedModel,
    fingerprint: str,
    examples: Sequence[Any],
    folder: Path,
    label: str,
    cluster: Cluster | None,
) -> Computed | None:
    """Run the network over the shards that `folder` lacks. Only rank 0 gets a result."""
    is_chief = cluster is None or cluster.is_chief
    loaded = LoadedModel(model, cluster)
    if model.weights_fingerprint() != fingerprint:
        raise UserError(f"{model.files.name}: its weights changed while being read. Run again.")
    store = model.task.data.windows_of(examples, model.tokenizer, model.settings)
    assert model.settings.micro_batch is not None
    batches = prediction_batches(store.lengths[np.arange(len(store))], model.settings.micro_batch)
    shards = {folder / str(number): shard for number, shard in enumerate(_shards_of(batches))}

    lacking = from_chief(cluster, lambda: lacking_among(shards))
    done = len(batches) - sum(len(shards[path]) for path in lacking)
    run = partial(loaded.run, store)
    if done:
        log.info(f"Resuming {label} at batch {done:,} of {len(batches):,}")
    with progress_bar(label, len(batches), "batch", done, is_chief) as bar:
        for path in lacking:
            outputs = batch_outputs(shards[path], run, cluster, bar, model.settings.threads)
            if is_chief:
                write_outputs(path, shards[path], outputs)
    if not is_chief:
        return None
    return Computed(model, StoredOutputs(list(shards), len(store)), store.example_index)


def _shards_of(batches: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
    shards: list[list[np.ndarray]] = []
    for batch in batches:
        if not shards or sum(map(len, shards[-1])) >= WINDOWS_IN_SHARD:
            shards.append([])
        shards[-1].append(batch)
    return shards


def description_of(model: TrainedModel) -> list[Any]:
    """All that shapes its shards, but for the weights and the examples."""
    files = [model.tokenizer.fingerprint, sha256_of(model.files.config)]
    return [__version__, FORMAT, WINDOWS_IN_SHARD, model.saved_settings(), *files]


def content_of(value: Any, ignored: Container[str] = ("source", "blank")) -> Any:
    """An example as it was read, without the name of its file, which may move."""
    if hasattr(value, "_fields"):
        return [content_of(x) for name, x in zip(value._fields, value) if name not in ignored]
    return value


def from_chief(cluster: Cluster | None, work: Callable[[], T]) -> T:
    return cluster.from_chief(work) if cluster else work()


def digest(values: Iterable[Any]) -> str:
    hashed, encoder = hashlib.sha256(), json.JSONEncoder(default=lambda array: array.tolist())
    for value in values:
        hashed.update(encoder.encode(value).encode("ascii"))
    return hashed.hexdigest()[:32]
