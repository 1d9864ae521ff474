"""The task of a model that somebody else has trained, and that names none."""

from __future__ import annotations

import re

from evaluate.reading.scorers.cmrc import HAN
from models.config import Head
from mrc.tasks import TASKS, load_task
from mrc_base.errors import UserError
from mrc_base.log import log
from mrc_base.model_files import ModelFiles
from tokenizations.vocabulary import read_vocabulary


def likely_task(files: ModelFiles, head: Head) -> str:
    for name, preset in TASKS.items():
        if preset.family != "reading" and load_task(name).may_be(head):
            return name
    if head.labels:
        raise UserError(f"{files.name}: is a model {head.architecture}, which no task here serves")
    vocabulary = read_vocabulary(files.vocab)
    chinese = sum(re.search(f"[{HAN}]", token) is not None for token in vocabulary)
    task = "cmrc2018" if chinese > len(vocabulary) / 3 else "squad"
    log.info(f"{files.name} names no task; by its vocabulary, it is read as --task {task}")
    return task
