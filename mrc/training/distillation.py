"""Distillation: open the teachers, and add their probabilities to a student's training batches."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Iterator, NamedTuple, Sequence

import numpy as np

from mrc.inference.model import Ensemble, Model
from mrc.inference.predict import cached_results, content_of, description_of, digest
from mrc.settings import Settings
from mrc.tasks.base import Example, Result, Task
from mrc.tasks.protocols import Distillable, TeacherTargets
from mrc_base.errors import UserError
from mrc_base.files import name_files
from mrc_base.log import log
from preprocess.windows.cache import growing_entry
from preprocess.windows.features import INPUTS, Draw, Features
from tokenizations.tokenizer import Tokenizer

if TYPE_CHECKING:
    from mrc.cluster import Cluster

# A teacher does not see these fields, so repairing a label leaves its cached outputs valid.
_UNSEEN = ("source", "answers", "blank", "label")


def open_teachers(settings: Settings, student: Task) -> list[Model]:
    """Open the models of --teacher, without their weights, and check that they suit the task."""
    if not settings.teacher:
        return []
    if not isinstance(student, Distillable):
        raise UserError(f"--teacher is for reading and classify, not for --task {student.name}")
    may_abstain = "no_answer_threshold" in student.calibrated and settings.release.teachers_abstain
    teachers = Ensemble.open(settings.teacher, {}, detect_abstention=may_abstain)
    name, task = teachers.name, teachers.task
    if type(task) is not type(student):
        raise UserError(f"{name}: is for --task {task.name}, so it cannot teach {student.name}")
    lacking = [label for label in student.labels if label not in task.labels]
    if lacking:
        raise UserError(
            f"{name}: lacks the training data's label {lacking[0]!r}, so it cannot teach it. "
            f"Its own labels begin {', '.join(map(repr, task.labels[:5]))}."
        )
    return list(teachers.models)


def teacher_fingerprint(teacher: Model, weights_hash: str) -> str:
    """Hash a teacher's settings and weights, for the identity of a run or a sweep."""
    # Runs of the first releases, which had no `defaults`, must still find the same hash.
    saved = {name: x for name, x in teacher.saved_settings().items() if name != "defaults"}
    return digest([saved, weights_hash])


@dataclass(frozen=True)
class Distillation:
    """Runs the teachers over a student's examples. Every rank must call it, and shares the work."""

    teachers: Sequence[tuple[Model, str]]  # each with the hash of its weights
    task: Task
    tokenizer: Tokenizer
    settings: Settings
    cluster: Cluster

    def features(
        self, train: Features, examples: Sequence[Example], unlabelled: Sequence[Example]
    ) -> Features:
        """Add targets to `train`, which was made from some of `examples`, and add `unlabelled`."""
        settings = self.settings
        if settings.max_train_examples:  # else all, so that every student and fold shares one pass
            used = set(train.ids())
            examples = [each for each in examples if each.id in used]
        targets = self._targets(train, examples, settings.train_file)
        parts = [_Part(train, targets, settings.teacher_weight)]
        if unlabelled:
            more = self.task.featurize(unlabelled, self.tokenizer, settings)
            log.info(f"unlabelled: {len(unlabelled):,} {self.task.noun}s in {len(more):,} windows")
            if settings.negative_windows is not None:
                log.warning(
                    "--negative_windows needs labels, so --unlabelled_file keeps every window"
                )
            targets = self._targets(more, unlabelled, settings.unlabelled_file)
            parts.append(_Part(more, targets, teacher_share=1.0))
        return _DistillationFeatures(parts)

    def _targets(
        self, features: Features, examples: Sequence[Example], files: Sequence[str]
    ) -> TeacherTargets:
        """Average the teachers' probabilities on rank 0, and send them to all ranks."""
        assert isinstance(self.task, Distillable)
        targets = self.task.teacher_targets(features)
        are_token_ids = any(getattr(each, "pretokenized", None) for each in examples)
        for teacher, weights_hash in self.teachers:
            if are_token_ids and teacher.tokenizer.identity != self.tokenizer.identity:
                raise UserError(
                    f"{name_files(files)}: holds token ids and no text, so {teacher.files.name} "
                    "cannot read it with another vocabulary. Give the texts."
                )
            for part, result in self._results(teacher, weights_hash, examples, files):
                targets.add(part, result, self.settings.teacher_temperature)
        count = len(self.teachers)
        targets.probabilities = self.cluster.from_chief(lambda: targets.probabilities / count)
        return targets

    def _results(
        self, teacher: Model, weights_hash: str, examples: Sequence[Example], files: Sequence[str]
    ) -> Iterator[tuple[Sequence[Example], Result]]:
        """Compute a teacher's outputs, or read them from the cache. Only rank 0 yields them."""
        contents = digest(content_of(each, _UNSEEN) for each in examples)
        name = digest([description_of(teacher), weights_hash, contents])
        entry = growing_entry(name, files, self.settings.cache_dir)
        with ExitStack() as held:
            folder = self.cluster.from_chief(lambda: held.enter_context(entry))
            yield from cached_results(
                teacher, weights_hash, examples, folder, "the teacher", self.cluster
            )


class _Part(NamedTuple):
    features: Features
    targets: TeacherTargets
    teacher_share: float  # of the loss


class _DistillationFeatures(Features):
    """The labelled windows and then any unlabelled ones, with the teachers' targets."""

    def __init__(self, parts: Sequence[_Part]) -> None:
        self._parts = parts
        self._firsts = np.cumsum([0, *(len(part.features) for part in parts)])
        self.lengths = np.concatenate([part.features.lengths for part in parts])

    @property
    def epoch_size(self) -> int:
        return sum(part.features.epoch_size for part in self._parts)

    def order(self, seed: int, epoch: int) -> np.ndarray:
        """Interleave the parts evenly. Labelled windows keep their order without a teacher."""
        orders = [
            first + part.features.order(seed, epoch)
            for first, part in zip(self._firsts, self._parts)
        ]
        evenly = np.concatenate([(np.arange(len(each)) + 0.5) / len(each) for each in orders])
        return np.concatenate(orders)[np.argsort(evenly, kind="stable")]

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        batch: dict[str, np.ndarray] = {}
        for part, first, stop in zip(self._parts, self._firsts, self._firsts[1:]):
            own = (first <= windows) & (windows < stop)
            fields = part.features.batch(windows[own] - first, length, draw)
            targets = part.targets.batch(windows[own] - first, length)
            fields = {
                **{name: fields[name] for name in (INPUTS if first else fields)},
                "teacher_targets": targets,
                "teacher_share": np.where(targets.any(axis=(1, 2)), part.teacher_share, 0.0),
            }
            for name, rows in fields.items():
                empty = np.zeros((len(windows), *rows.shape[1:]), rows.dtype)
                batch.setdefault(name, empty)[own] = rows
        return batch
