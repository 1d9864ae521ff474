"""Predict for many examples, on one rank or on several, in shards that a later run can resume.

The first pass runs each model in turn, and stores its outputs. Its batches are cut from all the
windows, as in training, since other batches would change the logits' last bits. So an example's
windows lie in many shards, and a second pass reads them back and decodes them.
"""

from __future__ import annotations

import gc
import hashlib
import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Callable,
    Container,
    Iterable,
    Iterator,
    Mapping,
    NamedTuple,
    Sequence,
    TypeVar,
)

import numpy as np

from mrc.inference.model import Ensemble, Model, batch_outputs
from mrc.inference.shards import (
    FORMAT,
    StoredOutputs,
    missing_shards,
    new_shard,
    shards_folder,
    write_outputs,
)
from mrc.runs.files import (
    LABEL_PROBABILITIES,
    MISTAKES_FILES,
    PREDICTION_FILES,
    join_predictions,
    write_predictions,
)
from mrc.tasks.base import E, Example, Result
from mrc.tasks.protocols import Reviewable
from mrc_base import __version__
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, read_json, sha256_of
from mrc_base.log import held_warnings, log
from mrc_base.own_files import OwnFiles
from mrc_base.progress_bar import progress_bar
from preprocess.windows.batches import prediction_batches

if TYPE_CHECKING:
    from mrc.cluster import Cluster

T = TypeVar("T")

WINDOWS_IN_SHARD = 512
EXAMPLES_IN_SHARD = 1000
OUTPUT_FILES = (*PREDICTION_FILES, *MISTAKES_FILES)

# Writes `MISTAKES_FILES` into a folder, given folders with label probabilities and predictions.
Reviewer = Callable[[Path, Sequence[Path]], object]
# Reads one model's stored result for some consecutive examples, given the number of the first.
ReadResult = Callable[[Sequence[Example], int], Result]


class Written(NamedTuple):
    paths: list[Path]
    predictions: JsonObject  # what predictions.json holds


def predict_into(
    folder: Path,
    ensemble: Ensemble,
    examples: Sequence[Example],
    top_k: int | None,
    cluster: Cluster | None,
    reviewer: Reviewer | None = None,
) -> Written | None:
    """Write the prediction files, with one model in memory at a time. Only rank 0 returns them.

    A `reviewer` is for the labelled examples of a `Reviewable` task. Its files appear together
    with the others.
    """
    models = ensemble.models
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
        shards = _from_chief(cluster, lambda: held.enter_context(shards_folder(folder, name)))
        readers = []
        for number, (model, fingerprint) in enumerate(zip(models, weights), start=1):
            own, label = shards / f"outputs-{number}", f"model {number} of {len(models)}"
            readers.append(_store_outputs(model, fingerprint, examples, own, label, cluster))
            gc.collect()  # a graph is full of cycles, so it would linger
        if cluster and not cluster.is_chief:
            return None
        decoded = shards / f"{'reviewed' if reviewer else 'answers'}-{top_k or 'all'}"
        if not getattr(ensemble.task, "overlap", True):
            decoded = decoded.with_name(f"{decoded.name}-no-overlap")
        parts = _decode(list(filter(None, readers)), examples, top_k, bool(reviewer), decoded)
        return _join(parts, folder, reviewer)


def cached_results(
    model: Model,
    fingerprint: str,
    examples: Sequence[E],
    folder: Path,
    label: str,
    cluster: Cluster | None,
) -> Iterator[tuple[Sequence[E], Result]]:
    """Compute on all ranks what `folder` lacks. Then rank 0 yields the examples in parts.

    Each part comes with its result, whose outputs are read from `folder` when they are used.
    """
    read = _store_outputs(model, fingerprint, examples, folder, label, cluster)
    gc.collect()  # a graph is full of cycles, so it would linger
    if read:
        for first in range(0, len(examples), EXAMPLES_IN_SHARD):
            part = examples[first : first + EXAMPLES_IN_SHARD]
            yield part, read(part, first)


# The first pass


def _store_outputs(
    model: Model,
    fingerprint: str,
    examples: Sequence[Example],
    folder: Path,
    label: str,
    cluster: Cluster | None,
) -> ReadResult | None:
    """Load the model, and run it over the shards that `folder` lacks. Other ranks return None."""
    is_chief = cluster is None or cluster.is_chief
    loaded = model.load(cluster, bulk=True)
    if model.weights_fingerprint() != fingerprint:
        raise UserError(f"{model.files.name}: its weights changed while being read. Run again.")
    features = model.featurize(examples)
    batches = prediction_batches(features.lengths[np.arange(len(features))], model.micro_batch)
    shards = {folder / str(number): shard for number, shard in enumerate(_shards_of(batches))}

    missing = _from_chief(cluster, lambda: missing_shards(shards))
    done = len(batches) - sum(len(shards[path]) for path in missing)
    run = partial(loaded.run_batch, features)
    if done:
        log.info(f"Resuming {label} at batch {done:,} of {len(batches):,}")
    with progress_bar(label, len(batches), "batch", done, is_chief) as bar:
        for path in missing:
            outputs = batch_outputs(shards[path], run, cluster, bar, model.settings.threads)
            if is_chief:
                write_outputs(path, shards[path], outputs)
    if not is_chief:
        return None
    stored = StoredOutputs(list(shards), len(features))
    return partial(_read_result, model, stored, features.example_index)


def _shards_of(batches: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
    shards: list[list[np.ndarray]] = []
    for batch in batches:
        if not shards or sum(map(len, shards[-1])) >= WINDOWS_IN_SHARD:
            shards.append([])
        shards[-1].append(batch)
    return shards


def _from_chief(cluster: Cluster | None, work: Callable[[], T]) -> T:
    return cluster.from_chief(work) if cluster else work()


# The second pass


def _read_result(
    model: Model,
    stored: StoredOutputs,
    example_index: np.ndarray,
    examples: Sequence[Example],
    first: int,
) -> Result:
    with held_warnings():  # the first pass gave them, with the counts for the whole input
        features = model.featurize(examples)
    start = int(np.searchsorted(example_index, first))
    windows = range(start, start + len(features))
    outputs = {name: stored.rows(name, windows) for name in model.task.signature.outputs}
    return model.result(features, outputs)


def _decode(
    readers: Sequence[ReadResult],
    examples: Sequence[Example],
    top_k: int | None,
    reviewed: bool,
    folder: Path,
) -> list[Path]:
    """Write a folder of prediction files for each shard of the examples, and return the folders."""
    shards = {folder / str(first): first for first in range(0, len(examples), EXAMPLES_IN_SHARD)}
    missing = missing_shards(shards)
    with progress_bar("answers", len(shards), "shard", len(shards) - len(missing)) as bar:
        for shard in missing:
            first = shards[shard]
            part = examples[first : first + EXAMPLES_IN_SHARD]
            results = [read(part, first) for read in readers]
            files = results[0].task.decode(results).top(top_k).files()
            if reviewed:
                files[LABEL_PROBABILITIES] = _mean_label_probabilities(part, results)
            with new_shard(shard) as draft:
                write_predictions(draft, files)
            bar.update()
    return list(shards)


def _mean_label_probabilities(
    examples: Sequence[Example], results: Sequence[Result]
) -> Mapping[str, float]:
    by_model = []
    for result in results:
        assert isinstance(result.task, Reviewable)
        by_model.append(result.task.label_probabilities(examples, result))
    return {key: sum(each[key] for each in by_model) / len(by_model) for key in by_model[0]}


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


# The names of stored shards


def description_of(model: Model) -> list[object]:
    """List all that a model's stored outputs depend on, but for its weights and the examples."""
    files = [model.tokenizer.fingerprint, sha256_of(model.files.config)]
    return [__version__, FORMAT, WINDOWS_IN_SHARD, model.saved_settings(), *files]


def content_of(value: object, ignored: Container[str] = ("source", "blank")) -> object:
    """Return an example's fields without the name of its file, which may move."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return [content_of(x) for name, x in zip(value._fields, value) if name not in ignored]
    return value


def digest(values: Iterable[object]) -> str:
    """Hash values that JSON can hold, or arrays."""
    hashed, encoder = hashlib.sha256(), json.JSONEncoder(default=lambda array: array.tolist())
    for value in values:
        hashed.update(encoder.encode(value).encode("ascii"))
    return hashed.hexdigest()[:32]
