"""The tasks, as plain data. A family's code is imported only when one of its tasks is used."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, Mapping, NamedTuple

if TYPE_CHECKING:
    from mrc.tasks.task import Task

_ENGLISH_BERT, _CHINESE_BERT = "google-bert/bert-base-uncased", "google-bert/bert-base-chinese"
_SAMPLE_RECIPE = {"seed": (123, 456), "lr": 2e-3, "bias_correction": True}


class Preset(NamedTuple):
    family: str  # a folder here, whose task.py names its class as FAMILY
    variant: Mapping[str, Any] = {}  # the fields of that class that set this task apart
    defaults: Mapping[str, Any] = {}  # the settings that differ from the common ones
    default_model: str = _ENGLISH_BERT
    sample_recipe: Mapping[str, Any] = _SAMPLE_RECIPE  # the settings that learn the sample


TASKS = {
    # Chinese BERT reads traditional text better once it is simplified.
    "drcd": Preset("reading", {"language": "traditional"}, {"to_simplified": True}, _CHINESE_BERT),
    "cmrc2018": Preset("reading", {"language": "simplified"}, {}, _CHINESE_BERT),
    "squad": Preset("reading", {}, {"max_seq_length": 384}),
    "squad2": Preset("reading", {"unanswerable": True}, {"max_seq_length": 384}),
    "classify": Preset("classify"),
    "ner": Preset("ner"),
    "pretrain": Preset(
        "pretrain",
        defaults={"seed": (123,), "max_seq_length": 128},
        sample_recipe={**_SAMPLE_RECIPE, "seed": (123,), "lr": 3e-3},
    ),
}
ALIASES = {"cmrc": "cmrc2018"}


def load_task(name: str) -> Task:
    preset = TASKS[name]
    return import_module(f"{__name__}.{preset.family}.task").FAMILY(name, **preset.variant)
