"""Everything that training needs, prepared once for all seeds and checked across ranks."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Mapping, Sequence

from models.config import BertConfig, Head
from models.depths import RateShares
from models.heads.network import Network
from mrc import inputs
from mrc.cluster import Cluster
from mrc.inference.computed import digest
from mrc.runs.adoption import OVERLAP
from mrc.settings import Settings
from mrc.registry import load_task
from mrc.tasks.repeats import unlabelled_examples
from mrc.tasks.task import Task
from mrc.training.start import tell_of_changes
from mrc.training.teaching.teachers import Teacher, open_teachers
from mrc.training.tracking import require_trackers
from mrc_base.errors import UserError
from mrc_base.files import sha256_of
from mrc_base.log import log
from mrc_base.model_files import ModelFiles
from preprocess.windows.batches import BatchPlan, BatchSizes
from preprocess.windows.features import Features
from tokenizations.tokenizer import Tokenizer

LARGEST_DEFAULT_MICRO_BATCH = 8
FEWEST_DEFAULT_MICRO_BATCHES = 4  # so that 1 to 4 ranks cut a batch alike


@dataclass(frozen=True)
class Job:
    settings: Settings
    task: Task
    cluster: Cluster
    model: ModelFiles  # has weights on rank 0 only
    tokenizer: Tokenizer
    config: BertConfig
    splits: dict[str, Features]
    hashes: dict[str, Any]  # of the inputs, by name
    network: Network  # the task's, until it is taught
    teachers: Sequence[Teacher]
    examples: Sequence[Any]  # all of the training files', where teachers or folds need them
    unlabelled: Sequence[Any]  # examples
    data_report: dict[str, Any]
    folds: dict[int, dict[str, Features]]  # the splits of each
    fold: int | None = None  # the one that `splits` are of

    def of_fold(self, fold: int) -> Job:
        return replace(self, splits=self.folds[fold], fold=fold)

    def name_of(self, seed: int) -> str:
        return f"seed {seed} fold {self.fold}" if self.fold else f"seed {seed}"

    @property
    def micro_batch(self) -> int:
        size, batch = self.settings.micro_batch, self.settings.n_batch
        assert size is not None
        # With --xla each is filled up to this size, so take the least that makes no more of them.
        return math.ceil(batch / math.ceil(batch / size)) if self.settings.xla else size

    def batch_plan(self, seed: int) -> BatchPlan:
        # The first split is the training data, unless --max_steps 0 does without.
        settings, train = self.settings, next(iter(self.splits.values()))
        sizes = BatchSizes(settings.n_batch, settings.n_batch_start, settings.n_batch_ramp)
        return BatchPlan(train, seed, sizes, settings.train_epochs, settings.max_steps)

    def require_same_model(self) -> None:
        """Each seed reads the starting model anew, since holding it would take much memory."""
        now = {"weights": self.model.weights_fingerprint(), "config": sha256_of(self.model.config)}
        _refuse_changes(
            self.hashes,
            now,
            f"in {self.model.name} since this run began. Finished seeds are kept: "
            "put the model back, and run the same command again.",
        )


def prepare(settings: Settings, cluster: Cluster) -> Job:
    require_trackers(settings.tracker)
    model = inputs.find_model_files(settings, weights=cluster.is_chief)
    if model.weights is None and not settings.sample:
        log.warning("no --init_restore_dir, so the model starts from random weights")
    tell_of_changes(model, settings)
    tokenizer = inputs.open_tokenizer(settings, model)
    hashes = _hashes(settings, model, tokenizer)
    config = inputs.open_config(settings, model, tokenizer)
    RateShares(config, frozen_layers=settings.freeze_layers)  # refuses before a folder is taken
    head = None if settings.train_file else Head.from_json_file(model.config)
    task, splits = inputs.load_splits(settings, tokenizer, head)
    folds = inputs.load_folds(task, settings, tokenizer)
    needs_examples = settings.train_file and (settings.teacher or folds)
    examples = task.data.quietly_in(settings.train_file, settings) if needs_examples else ()
    unlabelled, left_out = unlabelled_examples(task.data, settings)
    _refuse_changes(hashes, _hashes(settings, model, tokenizer), "while being read. Run again.")
    left_out = [*(splits["train"].left_out if "train" in splits else ()), *left_out]
    if left_out:
        hashes[OVERLAP] = digest(left_out)
    if "dev" in splits:
        task.data.require_labels(splits["dev"])
    teachers = open_teachers(settings, task)
    if teachers:
        hashes["teacher"] = [each.fingerprint for each in teachers]

    settings = replace(
        inputs.with_answer_length(task, splits, settings),
        do_lower_case=tokenizer.do_lower_case,
        micro_batch=_micro_batch(settings, cluster.size),
    )
    shaping = {name: getattr(settings, name) for name in ("seed", "micro_batch", "encoding")}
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
        task.network,
        teachers,
        examples,
        unlabelled,
        cluster.from_chief(lambda: inputs.report_on(task, splits, settings)),
        folds,
    )


def _hashes(settings: Settings, model: ModelFiles, tokenizer: Tokenizer) -> dict[str, Any]:
    fingerprint = load_task(settings.task).data.fingerprint
    unlabelled = list(map(fingerprint, settings.unlabelled_file))
    return {
        **({"unlabelled_file": unlabelled} if unlabelled else {}),  # the hashes name a run's folder
        "train_file": list(map(fingerprint, settings.train_file)),
        "dev_file": list(map(fingerprint, settings.dev_file)),
        "test_file": list(map(fingerprint, settings.test_file)),
        "vocabulary": tokenizer.identity,
        "config": sha256_of(model.config),
    }


def _refuse_changes(before: Mapping[str, Any], now: Mapping[str, Any], when: str) -> None:
    changed = [name for name in now if now[name] != before[name]]
    if changed:
        raise UserError(f"the content of {' and '.join(changed)} changed {when}")


def _micro_batch(settings: Settings, ranks: int) -> int:
    even_share = math.ceil(settings.n_batch / max(FEWEST_DEFAULT_MICRO_BATCHES, ranks))
    size = settings.micro_batch or min(even_share, LARGEST_DEFAULT_MICRO_BATCH)
    busy = math.ceil(settings.n_batch / size)
    if busy < ranks:
        log.warning(
            f"{ranks - busy} of {ranks} ranks will be idle: --n_batch {settings.n_batch} makes "
            f"only {busy} micro-batches of {size}. Raise --n_batch or lower --micro_batch."
        )
    return size
