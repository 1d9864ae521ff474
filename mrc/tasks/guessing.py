"""The task of a model that somebody else has trained, and that names none."""

from __future__ import annotations

import re

from evaluate.reading.scorers.cmrc import HAN
from models.config import Head
from mrc.tasks import TASKS, load_task
from mrc_base.errors import UserError
from mrc_base.log import log
from mrc_base.model_files import ModelFiles
from tokenizations.tokenizer import Tokenizer

_SQUAD_2 = re.compile(r"squad[ _-]?v?2(?!\d)", re.IGNORECASE)


def likely_task(files: ModelFiles, head: Head) -> str:
    for name, preset in TASKS.items():
        if preset.family != "reading" and load_task(name).may_be(head):
            return name
    if head.labels:
        raise UserError(f"{files.name}: is a model {head.architecture}, which no task here serves")
    vocabulary = Tokenizer(files.tokenizer).vocabulary
    chinese = sum(re.search(f"[{HAN}]", token) is not None for token in vocabulary)
    task = "cmrc2018" if chinese > len(vocabulary) / 3 else "squad"
    log.info(f"{files.name} names no task; by its vocabulary, it is read as --task {task}")
    if _mentions_squad_2(files):
        log.warning(
            f"{files.name}: its name or card says SQuAD 2.0, so it may have learnt to decline a "
            f"question. As --task {task} it always answers. Give --task squad2 to let it decline."
        )
    return task


def _mentions_squad_2(files: ModelFiles) -> bool:
    name = files.name if files.revision else files.config.resolve().parent.name
    card = files.card.read_text("utf-8", "replace") if files.card else ""
    return _SQUAD_2.search(f"{name}\n{card}") is not None
