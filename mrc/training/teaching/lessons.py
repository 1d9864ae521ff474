"""Turn a job that learns from labels into one that learns from its teachers too."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

from models.heads.distillation import DistillationNetwork
from mrc.tasks.lessons import Lessons
from mrc.training.job import Job
from mrc.training.teaching.features import Course, TaughtFeatures
from mrc_base.errors import UserError
from mrc_base.file_names import name_files
from mrc_base.log import log


def taught(job: Job) -> Job:
    if not (job.teachers and "train" in job.splits):
        return job
    settings, data, train = job.settings, job.task.data, job.splits["train"]
    examples = job.examples
    if settings.max_train_examples:  # else all, so that every student and fold shares one pass
        used = set(train.ids())
        examples = [each for each in examples if each.id in used]
    lessons = _lessons(job, train, examples, settings.train_file)
    courses = [Course(train, lessons, settings.teacher_weight)]
    if job.unlabelled:
        store = data.windows_of(job.unlabelled, job.tokenizer, settings)
        log.info(f"unlabelled: {len(job.unlabelled):,} {job.task.noun}s in {len(store):,} windows")
        if settings.negative_windows is not None:
            log.warning("--negative_windows needs labels, so --unlabelled_file keeps every window")
        lessons = _lessons(job, store, job.unlabelled, settings.unlabelled_file)
        courses.append(Course(store, lessons, teacher_share=1.0))
    return replace(
        job,
        splits={**job.splits, "train": TaughtFeatures(courses)},
        network=DistillationNetwork(job.network, settings.teacher_temperature),
    )


def _lessons(job: Job, store: Any, examples: Sequence[Any], files: Sequence[str]) -> Lessons:
    lessons = job.task.lessons(store)
    are_token_ids = any(getattr(each, "ready", None) for each in examples)
    for teacher in job.teachers:
        if are_token_ids and teacher.model.tokenizer.identity != job.tokenizer.identity:
            raise UserError(
                f"{name_files(files)}: holds token ids and no text, so {teacher.model.files.name} "
                "cannot read it with another vocabulary. Give the texts."
            )
        for voter, part in teacher.consulted(examples, files, job.settings, job.cluster):
            lessons.learn(voter, part, job.settings.teacher_temperature)
    lessons.chances = job.cluster.from_chief(lambda: lessons.chances / len(job.teachers))
    return lessons
