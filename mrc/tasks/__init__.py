"""The tasks, as plain data. A family's code is imported only when one of its tasks is used."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Mapping, NamedTuple

if TYPE_CHECKING:
    from mrc.settings import Settings
    from mrc.tasks.task import Task

_CHINESE_BERT = "google-bert/bert-base-chinese"
_MODELS = {
    "english": "google-bert/bert-base-uncased",
    "simplified": _CHINESE_BERT,
    "traditional": _CHINESE_BERT,
}
_MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
_CHINESE_READER = "hfl/chinese-pert-base-mrc"
_READERS = {
    "english": "deepset/tinyroberta-squad2",
    "simplified": _CHINESE_READER,
    "traditional": _CHINESE_READER,
}
_MULTILINGUAL_READER = "timpal0l/mdeberta-v3-base-squad2"
_SAMPLE_RECIPE = {"seed": (123, 456), "lr": 2e-3, "bias_correction": True}


class Preset(NamedTuple):
    family: str  # a folder here, whose task.py names its class as FAMILY
    # Fields of that class. Each is also a setting, whose None stands for the value here.
    variant: Mapping[str, Any] = {}
    defaults: Mapping[str, Any] = {}  # the settings that differ from the common ones
    sample_recipe: Mapping[str, Any] = _SAMPLE_RECIPE  # the settings that learn the sample
    follows_data: bool = False  # the data decides the variant, where there is some
    published: bool = True  # its recipe is a published one, and is not fitted to the data


def _reading(language: str, scorer: str, *kinds: str, **defaults: Any) -> Preset:
    allowed = {kind: kind in kinds for kind in ("unanswerable", "yes_no")}
    variant = {"language": language, "scorer": scorer, **allowed}
    return Preset("reading", variant, defaults)


_QA = _reading("english", "squad", max_seq_length=384, window_overlap=96)
TASKS = {
    # Chinese BERT reads traditional text better once it is simplified.
    "drcd": _reading("traditional", "cmrc", to_simplified=True),
    "cmrc2018": _reading("simplified", "cmrc"),
    "cjrc": _reading("simplified", "cjrc", "unanswerable", "yes_no"),
    "squad": _reading("english", "squad", max_seq_length=384),
    "squad2": _reading("english", "squad", "unanswerable", max_seq_length=384),
    "korquad": _reading("korean", "korquad"),
    "jsquad": _reading("japanese", "jsquad", max_seq_length=384),
    "qa": _QA._replace(follows_data=True, published=False),
    "classify": Preset("classify", published=False),
    "ner": Preset("ner", published=False),
    "pretrain": Preset(
        "pretrain",
        defaults={"seed": (123,), "max_seq_length": 128},
        sample_recipe={**_SAMPLE_RECIPE, "seed": (123,), "lr": 3e-3},
    ),
}
ALIASES = {"cmrc": "cmrc2018"}


def load_task(name: str) -> Task:
    """The task as its preset has it. A run or a model needs `task_for`."""
    preset = TASKS[name]
    return import_module(f"{__name__}.{preset.family}.task").FAMILY(name, **preset.variant)


def task_for(settings: Settings) -> Task:
    return replace(load_task(settings.task), **changes_to_preset(settings))


def changes_to_preset(settings: Settings) -> dict[str, Any]:
    variant = TASKS[settings.task].variant
    values = {name: getattr(settings, name) for name in variant}
    return {name: value for name, value in values.items() if value not in (None, variant[name])}


def default_model(language: str) -> str:
    return _MODELS.get(language, _MULTILINGUAL_BERT)


def default_reader(language: str) -> str | None:
    """A trained reader for the language. The Chinese one is published only in PyTorch's format."""
    reader = _READERS.get(language, _MULTILINGUAL_READER)
    return None if reader == _CHINESE_READER and not find_spec("torch") else reader
