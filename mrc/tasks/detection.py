"""Read from a model's files its saved settings, its task, and whether it can abstain."""

from __future__ import annotations

import re
from typing import Mapping

from evaluate.reading.scorers.cmrc import HAN
from models.config import Head
from mrc.registry import TASK, TASKS, load_task
from mrc.settings import SAVED, Setting, SettingValues
from mrc.settings.parsing import parse_settings
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import read_object
from mrc_base.log import log
from mrc_base.model_files import ModelFiles
from tokenizations.tokenizer import Tokenizer

_OWN_SETTINGS = {"task": TASK, "unanswerable": SAVED["unanswerable"]}
_READER_CLASS = re.compile("Question|QA|Span")

_SQUAD_2 = re.compile(r"squad[ _-]?v?2(?!\d|e-|ep)", re.IGNORECASE)  # not a year, rate or epochs
_METADATA = re.compile(r"\s*---\n(.*?\n)---", re.DOTALL)
_DATASETS = re.compile(r"^datasets?:(.*\n(?:[ -].*\n)*)", re.MULTILINE)
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)")
_SENTENCE_END = re.compile(r"[.!?]\s|\n\s*[\n#*-]|\|")
_TRAINED_ON_SQUAD_2 = re.compile(
    r"(?:(?:tuned|trained)\b(?:(?!squad|evaluat|test).){0,80}?\b(?:on|using|with)(?:\W+the)?"
    rf"|training data(?:sets?)?)\W+(?:\w+/)?{_SQUAD_2.pattern}",
    re.IGNORECASE | re.DOTALL,
)
_OF_ANOTHER_MODEL = re.compile(r"\b(?:not|never|unlike|see|instead|can be)\b", re.IGNORECASE)


def saved_settings(files: ModelFiles, known: Mapping[str, Setting]) -> SettingValues:
    """Parse those of the `known` settings that were saved with the model."""
    saved = {key: value for key, value in files.saved_settings().items() if key in known}
    try:
        parse_settings({"task": saved.get("task")}, known, files.own_settings)
    except UserError as error:
        raise UserError(
            f"{error}. The model was trained for a task that is not installed here. "
            "Install the package that provides it, or give its file as --plugins."
        ) from None
    return parse_settings(saved, known, files.own_settings)


def detect_task(files: ModelFiles, head: Head, abstains: bool = False) -> str:
    """Detect the task of a model that names none: by its head, and a reader's by its vocabulary."""
    for name, preset in list(TASKS.registered.items()):
        if not issubclass(preset.task_class, ReadingTask) and load_task(name).accepts(head):
            return name
    if head.labels:
        raise UserError(
            f"{files.name}: is a model {head.architecture}, which no installed task supports"
        )
    vocabulary = Tokenizer(files.tokenizer).vocabulary
    chinese = sum(re.search(f"[{HAN}]", token) is not None for token in vocabulary)
    task = "cmrc2018" if chinese > len(vocabulary) / 3 else "squad2" if abstains else "squad"
    log.info(f"{files.name} names no task; by its vocabulary, it is read as --task {task}")
    if abstains:
        log.info("It was trained on SQuAD 2.0, so it may abstain, unless --unanswerable is false")
    return task


def can_abstain(files: ModelFiles) -> bool:
    """Whether the model is a reader that was trained on questions without an answer.

    One of ours has it in its settings. Another's name or card must say that it learnt SQuAD 2.0.
    """
    saved = saved_settings(files, _OWN_SETTINGS)
    if "task" in saved:
        preset = TASKS[saved["task"]].variant
        return "unanswerable" in preset and bool(saved.get("unanswerable", preset["unanswerable"]))
    classes = read_object(files.config).get("architectures")
    if classes and not _READER_CLASS.search(str(classes)):
        return False
    name = files.name if files.revision else files.config.parent.resolve().name
    card = files.card.read_text("utf-8-sig", "replace") if files.card else ""
    return bool(_SQUAD_2.search(name)) or _was_trained_on_squad_2(card)


def _was_trained_on_squad_2(card: str) -> bool:
    """Go by the card's list of data sets or, without one, by its sentences."""
    metadata = _METADATA.match(card)
    datasets = _DATASETS.search(metadata[1]) if metadata else None
    if datasets:
        return bool(_SQUAD_2.search(datasets[1]))
    prose = _LINK_TARGET.sub("]", card[metadata.end() :] if metadata else card)
    return any(
        _TRAINED_ON_SQUAD_2.search(sentence) and not _OF_ANOTHER_MODEL.search(sentence)
        for sentence in _SENTENCE_END.split(prose)
    )
