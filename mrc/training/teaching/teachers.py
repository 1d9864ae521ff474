"""The teachers of a run, and their outputs, which are worked out once and kept in the cache."""

from __future__ import annotations

import gc
from contextlib import ExitStack
from functools import partial
from typing import Any, Iterator, NamedTuple, Sequence

from mrc.cluster import Cluster
from mrc.inference.computed import compute, content_of, description_of, digest
from mrc.inference.ensemble import open_models
from mrc.inference.trained import TrainedModel
from mrc.settings import Settings
from mrc.tasks.task import Task, Voter
from mrc_base.errors import UserError
from preprocess.windows.cache import growing_entry

_EXAMPLES_AT_ONCE = 1000
_UNSEEN = ("source", "answers", "blank", "label")  # so a mended label costs no new pass


class Teacher(NamedTuple):
    model: TrainedModel
    weights: str  # their hash

    @property
    def fingerprint(self) -> str:
        # Runs are bound to this, and those of the first releases must still find it the same.
        saved = {name: x for name, x in self.model.saved_settings().items() if name != "defaults"}
        return digest([saved, self.weights])

    def consulted(
        self, examples: Sequence[Any], files: Sequence[str], settings: Settings, cluster: Cluster
    ) -> Iterator[tuple[Voter, Sequence[Any]]]:
        """All ranks compute. Rank 0 then gets the examples in parts, each with its reader."""
        model, contents = self.model, digest(content_of(each, _UNSEEN) for each in examples)
        name = digest([description_of(model), self.weights, contents])
        entry = growing_entry(name, files, settings.cache_dir)
        with ExitStack() as held:
            folder = cluster.from_chief(lambda: held.enter_context(entry))
            computed = compute(model, self.weights, examples, folder, "the teacher", cluster)
            gc.collect()  # a graph is full of cycles, so it would linger
            for first in range(0, len(examples), _EXAMPLES_AT_ONCE):
                if computed:
                    read = partial(computed.read, first=first)
                    voter = Voter(model.task, model.settings, model.tuned, read)
                    yield voter, examples[first : first + _EXAMPLES_AT_ONCE]


def open_teachers(settings: Settings, student: Task) -> list[Teacher]:
    if not settings.teacher:
        return []
    if not student.teachable:
        raise UserError(f"--teacher is for reading and classify, not for --task {student.name}")
    may_abstain = "no_answer_threshold" in student.tunable and settings.release.teachers_abstain
    models = open_models(settings.teacher, {}, detect_abstention=may_abstain)
    name, task = models[0].files.name, models[0].task  # the others allow the same answers
    if type(task) is not type(student):
        raise UserError(f"{name}: is for --task {task.name}, so it cannot teach {student.name}")
    lacking = [label for label in student.labels if label not in task.labels]
    if lacking:
        raise UserError(
            f"{name}: lacks the training data's label {lacking[0]!r}, so it cannot teach it. "
            f"Its own labels begin {', '.join(map(repr, task.labels[:5]))}."
        )
    return [Teacher(model, model.weights_fingerprint()) for model in models]
