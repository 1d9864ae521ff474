"""Everything that training needs, prepared once for all seeds and checked across ranks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from models.config import BertConfig, Head
from models.depths import RateShares
from models.heads.custom_loss import CustomLossNetwork
from models.heads.distillation import DistillationNetwork
from models.heads.network import Network
from models.precision import fastest_precision
from models.weights.names import name_in_full_model
from models.weights.pretrained import load_weights
from mrc import pretrained, resolve
from mrc.cluster import Cluster
from mrc.devices.sessions import COMPILES_FUNCTIONS
from mrc.inference.model import Model
from mrc.inference.predict import digest
from mrc.plugins.loading import source_hashes
from mrc.registry import LOSSES, load_task
from mrc.runs.resume import OVERLAP, InputHashes
from mrc.settings import LARGEST_DEFAULT_MICRO_BATCH, Settings
from mrc.tasks.base import Example, Task
from mrc.tasks.protocols import formats_of
from mrc.tasks.splits import (
    load_folds,
    load_splits,
    require_labels,
    summarize_splits,
    unlabelled_examples,
)
from mrc.training.callbacks.trackers import require_trackers
from mrc.training.distillation import Distillation, open_teachers, teacher_fingerprint
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, sha256_of
from mrc_base.log import log
from mrc_base.model_files import ModelFiles
from preprocess.windows.batches import (
    BatchPlan,
    BatchSizes,
    even_micro_batch,
    longest_windows,
    padded_lengths,
)
from preprocess.windows.features import Features
from tokenizations.tokenizer import Tokenizer


@dataclass(frozen=True)
class Job:
    settings: Settings
    task: Task
    cluster: Cluster
    model: ModelFiles  # the starting model; it has weights on rank 0 only
    tokenizer: Tokenizer
    config: BertConfig
    splits: dict[str, Features]
    hashes: InputHashes
    network: Network  # the task's, within any custom loss and any distillation
    teachers: Sequence[tuple[Model, str]]  # each with the hash of its weights
    examples: Sequence[Example]  # all of the training files', if teachers or folds need them
    unlabelled: Sequence[Example]
    data_report: JsonObject  # what report.json holds
    folds: dict[int, dict[str, Features]]  # the splits of each
    chooses_micro_batch: bool  # since the user gave none
    fold: int | None = None  # the one that `splits` belong to

    def of_fold(self, fold: int) -> Job:
        return replace(self, splits=self.folds[fold], fold=fold)

    def with_distillation(self) -> Job:
        """Run the teachers, if there are any, and return a job that learns from them too."""
        if not (self.teachers and "train" in self.splits):
            return self
        settings = self.settings
        teachers = Distillation(self.teachers, self.task, self.tokenizer, settings, self.cluster)
        train = teachers.features(self.splits["train"], self.examples, self.unlabelled)
        network = DistillationNetwork(self.network, settings.teacher_temperature)
        return replace(self, splits={**self.splits, "train": train}, network=network)

    def uncompiled(self) -> Job:
        """Return this job without XLA, for work that is too short to repay compiling."""
        size = min(self.micro_batch, LARGEST_DEFAULT_MICRO_BATCH)
        settings = replace(self.settings, xla=False, micro_batch=size)
        return replace(self, settings=settings) if self.settings.xla else self

    def hardware(self) -> resolve.Hardware:
        """Ask all ranks what they train on."""
        return resolve.Hardware(self.cluster.size, self.cluster.gpu_memory(), COMPILES_FUNCTIONS)

    def settings_for(
        self, hardware: resolve.Hardware, stored: JsonObject, folder: Path | None = None
    ) -> Settings:
        """Settle the automatic settings. A resumed run keeps those that it `stored`."""
        fastest = partial(fastest_precision, self.config.hidden_size)
        settings = resolve.for_run_folder(self.settings, stored, bool(stored), fastest, folder)
        length = self.compiled_length() if hardware.gpu_memory else settings.max_seq_length
        per_item = next(iter(self.splits.values())).windows_per_item
        return resolve.for_hardware(
            settings, stored, hardware, self.config, length, self.chooses_micro_batch, per_item
        )

    def compiled_length(self) -> int:
        """Return the length that a compiled step pads the longest training window to."""
        train = next(iter(self.splits.values()))
        longest = train.lengths[longest_windows(train, 1)]
        return int(padded_lengths(longest, self.settings.max_seq_length, few_shapes=True)[0])

    def name_of(self, seed: int) -> str:
        return f"seed {seed} fold {self.fold}" if self.fold else f"seed {seed}"

    @property
    def micro_batch(self) -> int:
        size, batch = self.settings.micro_batch, self.settings.n_batch
        assert size is not None
        # With --xla each is padded to this size, so take the least that makes no more of them.
        return even_micro_batch(batch, size, self.cluster.size) if self.settings.xla else size

    def batch_plan(self, seed: int) -> BatchPlan:
        # The first split is the training data, unless --max_steps 0 does without.
        settings, train = self.settings, next(iter(self.splits.values()))
        sizes = BatchSizes(settings.n_batch, settings.n_batch_start, settings.n_batch_ramp)
        return BatchPlan(train, seed, sizes, settings.train_epochs, settings.max_steps)

    def starting_weights(self, variables: Mapping[str, tf.Variable]) -> dict[str, np.ndarray]:
        """Read the starting model's values for these variables, renumbering any --layers."""
        assert self.model.weights
        settings = self.settings
        stored_as = {name: name_in_full_model(name, settings.layers) for name in variables}
        shapes = {stored_as[name]: tuple(x.shape.as_list()) for name, x in variables.items()}
        loaded = load_weights(self.model.weights, shapes, self.task.head)
        if not (settings.num_layers or settings.layers):
            loaded.require_every_layer(self.model.config)
        log.info(loaded.summary())
        return {name: loaded.values[old] for name, old in stored_as.items() if old in loaded.values}

    def require_same_model(self) -> None:
        """Refuse a starting model that has changed. Each seed reads it again, to save memory."""
        now = {"weights": self.model.weights_fingerprint(), "config": sha256_of(self.model.config)}
        _refuse_changes(
            self.hashes,
            now,
            f"in {self.model.name} since this run began. Finished seeds are kept: "
            "put the model back, and run the same command again.",
        )


def prepare(settings: Settings, cluster: Cluster) -> Job:
    """Open the model, read the data, and raise for all that can be refused before training."""
    require_trackers(settings.tracker)
    sources = source_hashes(settings)  # imports the user's code, which may fail
    model = pretrained.find_model_files(settings, weights=cluster.is_chief)
    if model.weights is None and not settings.sample:
        log.warning("no --init_restore_dir, so the model starts from random weights")
    pretrained.warn_of_changed_settings(model, settings)
    tokenizer = pretrained.open_tokenizer(settings, model)
    hashes = {**_hashes(settings, model, tokenizer), **sources}
    config = pretrained.open_config(settings, model, tokenizer)
    RateShares(config, frozen_layers=settings.freeze_layers)  # validates --freeze_layers

    head = None if settings.train_file else Head.from_json_file(model.config)
    task, splits = load_splits(settings, tokenizer, head)
    folds = load_folds(task, settings, tokenizer)
    needs_examples = settings.train_file and (settings.teacher or folds)
    examples = task.read(settings.train_file, settings) if needs_examples else ()
    unlabelled, left_out = unlabelled_examples(task, settings)
    _refuse_changes(hashes, _hashes(settings, model, tokenizer), "while being read. Run again.")
    left_out = [*(splits["train"].left_out if "train" in splits else ()), *left_out]
    if left_out:
        hashes[OVERLAP] = digest(left_out)
    if "dev" in splits:
        require_labels(task, splits["dev"])
    teachers = [(each, each.weights_fingerprint()) for each in open_teachers(settings, task)]
    if teachers:
        hashes["teacher"] = [teacher_fingerprint(*each) for each in teachers]

    chooses_micro_batch = settings.micro_batch is None
    settings = resolve.finalize(settings, tokenizer, splits, cluster.size)
    shaping = {name: getattr(settings, name) for name in ("seed", "micro_batch", "encoding", "xla")}
    shaping["micro_batch"] = (settings.micro_batch, chooses_micro_batch)
    cluster.require_alike({**settings.binding(), **shaping, **hashes})
    hashes["weights"] = cluster.from_chief(model.weights_fingerprint)
    return Job(
        settings,
        task,
        cluster,
        model,
        tokenizer,
        config,
        splits,
        hashes,
        _network(task, settings),
        teachers,
        examples,
        unlabelled,
        cluster.from_chief(lambda: summarize_splits(task, splits, settings)),
        folds,
        chooses_micro_batch,
    )


def _network(task: Task, settings: Settings) -> Network:
    name = settings.loss
    return CustomLossNetwork(task.network, name, LOSSES[name]) if name else task.network


def _hashes(settings: Settings, model: ModelFiles, tokenizer: Tokenizer) -> InputHashes:
    fingerprint = formats_of(load_task(settings.task)).fingerprint
    unlabelled = list(map(fingerprint, settings.unlabelled_file))
    return {
        **({"unlabelled_file": unlabelled} if unlabelled else {}),  # the hashes name a run's folder
        "train_file": list(map(fingerprint, settings.train_file)),
        "dev_file": list(map(fingerprint, settings.dev_file)),
        "test_file": list(map(fingerprint, settings.test_file)),
        "vocabulary": tokenizer.identity,
        "config": sha256_of(model.config),
    }


def _refuse_changes(before: InputHashes, now: Mapping[str, object], when: str) -> None:
    changed = [name for name in now if now[name] != before[name]]
    if changed:
        raise UserError(f"the content of {' and '.join(changed)} changed {when}")
