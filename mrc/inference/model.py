"""A trained model, which runs on TensorFlow or on onnxruntime, and an ensemble of such models."""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from tqdm import tqdm

from models.config import BertConfig, Head
from mrc import resolve
from mrc.devices.choice import gpu_for_library
from mrc.inference.backends import Arrays, Backend
from mrc.quiet_import import without_tensorflows_notices
from mrc.runs.folders import RunFolder, SeedFolder
from mrc.settings import Settings, SettingValues
from mrc.tasks.base import Calibration, Example, Outputs, Result, Task
from mrc_base.errors import UserError
from mrc_base.files import PathLike, sha256_of
from mrc_base.log import log
from mrc_base.model_files import ONNX, ModelFiles, find_model, find_weights
from mrc_base.optional import require_installed
from mrc_base.progress_bar import progress_bar
from mrc_base.weight_files import weights_at
from preprocess.windows.batches import padded_lengths, prediction_batches
from preprocess.windows.features import Features
from tokenizations.tokenizer import Tokenizer

if TYPE_CHECKING:
    from mrc.cluster import Cluster

BATCHES_AT_ONCE = 2  # one fills the gaps of the other: its feeding, and ops too small to share

_CALIBRATION_FLAGS = {  # each with the advice for a task that does not use it
    "temperature": "",
    "no_answer_threshold": ". Give --unanswerable for a model that was trained to abstain.",
}


@dataclass(frozen=True)
class Model:
    """`open` reads all but the weights, and `load` returns a copy that has them and can `run`.

    Nothing in it changes, so threads may share it.
    """

    files: ModelFiles  # an ONNX export has no `weights`
    config: BertConfig
    task: Task  # with the model's labels
    settings: Settings
    tokenizer: Tokenizer
    calibration: Calibration  # the no-answer threshold and the temperature, if it has them
    config_hashes: Sequence[str]  # of the files that the config and the settings were read from
    precision_was_given: bool = False  # by the user, and not by the model's folder
    backend: Backend | None = None  # once it is loaded
    cluster: Cluster | None = None  # the ranks that share its batches

    @classmethod
    def open(
        cls,
        name_or_folder: PathLike,
        overrides: Mapping[str, object] = MappingProxyType({}),
        detect_abstention: bool = True,
    ) -> Model:
        """Open a model folder, hub name or ONNX export, without TensorFlow.

        `overrides` replace its settings. Without `detect_abstention`, a reader that names no task
        always answers.
        """
        name = os.fspath(name_or_folder)
        files = find_model(name, weights=False)
        hashes = _config_hashes(files)
        config, head = BertConfig.from_json_file(files.config), Head.from_json_file(files.config)
        folder = files.config.parent
        is_onnx = (folder / ONNX).is_file() and not weights_at(folder)
        resolved = resolve.for_model(
            files, config, head, overrides, detect_abstention=detect_abstention, is_onnx=is_onnx
        )
        if not is_onnx:  # last, since it may download them
            files = replace(files, weights=find_weights(name, files.revision))
        return cls(
            files,
            config,
            resolved.task,
            resolved.settings,
            resolved.tokenizer,
            resolved.calibration,
            hashes,
            resolved.precision_was_given,
        )

    def load(
        self, cluster: Cluster | None = None, gpu: int | None = None, bulk: bool = False
    ) -> Model:
        """Return a copy with the weights in memory: on the cluster's GPU, `gpu`, or the CPU.

        `bulk` is for whole files: an ONNX export then favours throughput over latency.
        """
        threads = (cluster.threads if cluster else None) or self.settings.threads
        backend = self._open_backend(threads, cluster.gpu if cluster else gpu, bulk)
        # A run under way replaces its best/, and new weights do not suit the old calibration.
        if _config_hashes(self.files) != self.config_hashes:
            raise UserError(f"{self.files.name}: changed while being read. Run again.")
        return replace(self, backend=backend, cluster=cluster)

    def with_settings(self, changes: SettingValues) -> Model:
        """Return a copy for one call or request. It shares the weights."""
        settings = resolve.with_overrides(self.settings, changes)
        if settings.max_seq_length > self.settings.max_seq_length:
            self.config.validate_input_sizes(self.config.vocab_size, settings.max_seq_length)
        return replace(self, settings=settings)

    def run(self, examples: Sequence[Example]) -> Result:
        """Featurize the examples, and compute the outputs of all their windows."""
        features = self.featurize(examples)
        outputs = window_outputs(
            features.lengths[np.arange(len(features))],
            self.micro_batch,
            lambda windows: self.run_batch(features, windows),
            self.cluster,
            threads=self.settings.threads,
        )
        return self.result(features, outputs)

    def featurize(self, examples: Sequence[Example]) -> Features:
        return self.task.featurize(examples, self.tokenizer, self.settings)

    def run_batch(self, features: Features, windows: np.ndarray) -> Arrays:
        """Run one batch, padded as in training, since another length could change the last bits."""
        assert self.backend is not None, "load the model first"
        length = padded_lengths(features.lengths[windows], self.settings.max_seq_length).max()
        batch = features.batch(windows, int(length))
        outputs = self.backend({name: batch[name] for name in self.task.signature.inputs})
        self.require_finite(outputs)
        return outputs

    def result(self, features: Features, outputs: Outputs) -> Result:
        return Result(self.task, features, outputs, self.settings, self.calibration)

    def require_finite(self, outputs: Arrays) -> None:
        if not are_finite(outputs.values()):
            raise UserError(
                f"{self.files.name}: its logits hold NaN or infinity. If it ran in 16 bits, give "
                "--precision float32. Otherwise its weights have diverged or are damaged."
            )

    @property
    def micro_batch(self) -> int:
        assert self.settings.micro_batch is not None
        return self.settings.micro_batch

    @property
    def onnx_file(self) -> Path | None:
        return None if self.files.weights else self.files.config.with_name(ONNX)

    def weights_fingerprint(self) -> str:
        return sha256_of(self.onnx_file) if self.onnx_file else self.files.weights_fingerprint()

    def saved_settings(self) -> SettingValues:
        """Return the settings that a copy of this model must store, to predict the same."""
        return {**self.settings.saved_with_model(), **self.calibration}

    def _open_backend(self, threads: int | None, gpu: int | None, bulk: bool) -> Backend:
        if self.onnx_file:
            from mrc.inference.backends.onnx import OnnxBackend

            return OnnxBackend(self.onnx_file, threads, self.config.hidden_size, bulk)
        from mrc.inference.backends.tensorflow import TensorFlowBackend, device_precision

        precision = device_precision(
            self.files.name,
            self.settings.precision,
            gpu is not None,
            self.precision_was_given,
            self.config.hidden_size,
        )
        return TensorFlowBackend(self.files, self.config, self.task, precision, threads, gpu)


def _config_hashes(files: ModelFiles) -> list[str]:
    return [sha256_of(path) for path in (files.config, files.own_settings) if path]


@dataclass(frozen=True)
class Ensemble:
    """One model or several, whose results the task averages when it decodes them."""

    models: Sequence[Model]

    @classmethod
    def open(
        cls,
        names: Sequence[PathLike],
        overrides: Mapping[str, object] = MappingProxyType({}),
        detect_abstention: bool = True,
    ) -> Ensemble:
        """Open each model as `Model.open` does. A run folder stands for its seeds' best models."""
        folders = [model for name in names for model in _models_in(name)]
        first, *others = (Model.open(each, overrides, detect_abstention) for each in folders)
        for other in others:
            if _output_space(other.task) != _output_space(first.task):
                raise UserError(_why_incompatible(first, other))
        for name, advice in _CALIBRATION_FLAGS.items():
            if overrides.get(name) is not None and name not in first.task.calibrated:
                log.warning(f"--{name} does nothing for --task {first.task.name}{advice}")
        return cls([first, *others])

    @property
    def task(self) -> Task:
        """The first model's task, which decodes the results of all."""
        return self.models[0].task

    @property
    def name(self) -> str:
        """The first model's name, for messages."""
        return self.models[0].files.name

    def needs_device(self, settings: Settings) -> bool:
        """Return whether any model runs on TensorFlow. If none does, refuse a request for a GPU."""
        if not all(model.onnx_file for model in self.models):
            require_installed("tensorflow", "a model that is not an ONNX export")
            return True
        if settings.gpu_ids or settings.device == "gpu":
            flag = "--gpu_ids" if settings.gpu_ids else "--device gpu"
            raise UserError(f"{flag}: an ONNX export runs on the CPU")
        return False

    def load(self, cluster: Cluster | None = None, gpu: int | None = None) -> Ensemble:
        """Return a copy with the weights of all the models in memory."""
        return Ensemble([model.load(cluster, gpu) for model in self.models])

    @contextmanager
    def loading_in_library(self, device: Settings) -> Iterator[int | None]:
        """Yield the GPU to load on, or None. Inside another program, loading must print nothing."""
        with without_tensorflows_notices():
            yield gpu_for_library(device) if self.needs_device(device) else None

    def run(self, examples: Sequence[Example]) -> list[Result]:
        return [model.run(examples) for model in self.models]


def _output_space(task: Task) -> tuple[object, ...]:
    """Describe what a model may predict. The models of an ensemble must agree on it."""
    return task.architecture, sorted(task.labels), list(task.signature.outputs), task.calibrated


def _why_incompatible(first: Model, other: Model) -> str:
    names = f"{first.files.name} and {other.files.name}"
    if first.task.name == other.task.name and first.task.calibrated != other.task.calibrated:
        return (
            f"{names} cannot form an ensemble, since only one of them may abstain. "
            "Give --unanswerable false to have both always answer."
        )
    if first.task.name == other.task.name:
        return f"{names} have different labels or kinds of answer, so they cannot form an ensemble"
    advice = " Give --task to read them alike." if first.task.head == other.task.head else ""
    return (
        f"{names} are for --task {first.task.name} and --task {other.task.name}, which allow "
        f"different answers, so they cannot form an ensemble.{advice}"
    )


def _models_in(name: PathLike) -> Sequence[PathLike]:
    path = Path(os.path.expanduser(name))
    as_seed, as_run = SeedFolder(path), RunFolder(path)
    if as_seed.best.is_dir() and as_seed.result():
        return [as_seed.best]
    return _best_models(as_run) if as_run.holds_a_run() else [name]


def _best_models(run: RunFolder) -> list[Path]:
    finished = run.results()
    if not finished:
        so_far = [seed.best for seed in run.seeds().values() if seed.best.exists()]
        instead = f", or name its best model so far: {so_far[0]}" if so_far else "."
        raise UserError(f"{run.path}: no seed has finished. Let the training end{instead}")
    unfinished = ", ".join(map(str, sorted(run.requested_or_started() - finished.keys())))
    if unfinished:
        log.warning(f"{run.path}: unfinished seed(s) are left out: {unfinished}")
    bests = [model for seed in finished for model in run.seed(seed).models()]
    for best in bests:
        if not best.is_dir():
            raise UserError(
                f"{best}: is missing, as it is after --save_best false. Name the models to use."
            )
    return bests


# Running batches. Training's evaluations use these too, and so match exactly.

RunBatch = Callable[[np.ndarray], Mapping[str, np.ndarray]]  # takes the numbers of its windows


def window_outputs(
    lengths: np.ndarray,
    micro_batch: int,
    run: RunBatch,
    cluster: Cluster | None = None,
    label: str | None = None,
    few_shapes: bool = False,
    threads: int | None = None,
) -> Outputs:
    """Compute each window's outputs, in batches that do not depend on the number of ranks.

    With a `label`, rank 0 shows a progress bar.
    """
    batches = prediction_batches(lengths, micro_batch, few_shapes)
    shown = label is not None and (cluster is None or cluster.is_chief)
    with progress_bar(label or "", len(batches), "batch", shown=shown) as bar:
        computed = batch_outputs(batches, run, cluster, bar, threads)
    outputs = empty_outputs(len(lengths))
    for windows, arrays in zip(batches, computed):
        for name, rows in arrays.items():
            for window, row in zip(windows.tolist(), rows):
                outputs[name][window] = row
    return outputs


def batch_outputs(
    batches: Sequence[np.ndarray],
    run: RunBatch,
    cluster: Cluster | None,
    bar: tqdm,
    threads: int | None,
) -> list[Mapping[str, np.ndarray]]:
    """Share the batches among the ranks, and give every rank the outputs of all.

    `threads` counts only without a `cluster`, which has its own number.
    """
    ranks, own = cluster.size if cluster else 1, []
    numbers = range(cluster.rank if cluster else 0, len(batches), ranks)
    one_thread = (cluster.threads if cluster else threads) == 1
    # Once the main thread has ended, a pool takes no work from the threads that outlive it.
    in_turn = one_thread or len(numbers) < 2 or not threading.main_thread().is_alive()
    share = (batches[number] for number in numbers)
    with ThreadPoolExecutor(BATCHES_AT_ONCE) as pool:
        # An error drops the iterator, and that cancels the batches that have not begun.
        for number, arrays in zip(numbers, map(run, share) if in_turn else pool.map(run, share)):
            own.append(arrays)
            bar.update(min(ranks, len(batches) - number))
    shares = cluster.gather(own) if cluster else [own]
    return [shares[number % ranks][number // ranks] for number in range(len(batches))]


def empty_outputs(windows: int) -> dict[str, list[np.ndarray]]:
    """Make `Outputs` with a place for each window, under any name."""
    return defaultdict(lambda: [np.empty(0)] * windows)


def are_finite(arrays: Iterable[np.ndarray]) -> bool:
    return all(np.isfinite(array).all() for array in arrays)
