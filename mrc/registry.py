"""Tasks, losses, callbacks and families of encoders, by name: ours, and the user's own."""

from __future__ import annotations

import inspect
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Callable, Mapping, NamedTuple, cast

from mrc.settings import Setting, Settings
from mrc.settings.parsing import parse_settings
from mrc_base.errors import UserError
from mrc_base.registry import Registry, load_reference

if TYPE_CHECKING:
    from mrc.tasks.base import Task

_SAMPLE_RECIPE = {"seed": (123, 456), "lr": 2e-3, "bias_correction": True}
_TASK, _CALLBACK = "mrc.tasks.base:Task", "mrc.training.callbacks.base:Callback"
_ALIASES = {"cmrc": "cmrc2018"}


class Preset(NamedTuple):
    """A task with its default settings."""

    task: type | str  # a `Task` class, or "module:name" of one, to import on first use
    defaults: Mapping[str, object] = {}  # the settings that differ from the common ones
    # Fields of the class. Each is also a setting, whose None stands for the value here.
    variant: Mapping[str, object] = {}
    sample_recipe: Mapping[str, object] = _SAMPLE_RECIPE  # the settings that learn its sample
    published: bool = False  # its recipe is a published one, and is not fitted to the data

    @property
    def task_class(self) -> type[Task]:
        return cast(
            "type[Task]", load_reference(self.task) if type(self.task) is str else self.task
        )


def _subclass_of(base: str, item: object) -> type:
    if not _extends(item, base):
        raise TypeError(f"{item!r} is not a subclass of mrc.{base.partition(':')[2]}")
    return cast(type, item)


def _extends(item: object, base: str) -> bool:
    # By name, so that neither base class has to be imported.
    ancestors = item.__mro__ if isinstance(item, type) else ()
    return any(f"{each.__module__}:{each.__name__}" == base for each in ancestors)


def _as_preset(item: object) -> Preset:
    if not isinstance(item, Preset):
        return Preset(_subclass_of(_TASK, item))
    return item._replace(defaults=parse_settings(item.defaults, source="a Preset's defaults"))


def _as_loss(item: object) -> Callable[..., object]:
    if isinstance(item, type) or not callable(item):
        raise TypeError(f"{item!r} is not a function")
    try:
        inspect.signature(item).bind("outputs", "inputs", "loss")
    except (TypeError, ValueError):
        raise UserError(
            f"{getattr(item, '__name__', item)}: a loss must take three arguments: the outputs, "
            "the inputs and the task's own loss"
        ) from None
    return item


TASKS: Registry[Preset] = Registry("run_mrc.tasks", _as_preset)
CALLBACKS: Registry[type] = Registry("run_mrc.callbacks", lambda x: _subclass_of(_CALLBACK, x))
LOSSES: Registry[Callable[..., object]] = Registry("run_mrc.losses", _as_loss)


def register(name: str, item: object) -> None:
    """Name a `Task` class or `Preset`, a loss function, a `Callback` class or a `Family`.

    A family's name is the `model_type` of its configs.
    """
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]*", name):  # it is typed, and names a folder
        raise UserError(f"{name!r}: a name may have only small letters, digits, _, . and -")
    if isinstance(item, Preset) or _extends(item, _TASK):
        TASKS.register(name, item)
    elif _extends(item, _CALLBACK):
        CALLBACKS.register(name, item)
    elif callable(item) and not isinstance(item, type):
        LOSSES.register(name, item)
    else:
        from models.families import FAMILIES, Family

        if not isinstance(item, Family):
            raise UserError(
                f"{item!r} is not a Task class, a Preset, a function, a Callback class or a Family"
            )
        FAMILIES.register(name, item)


def load_task(name: str) -> Task:
    """Make the task as its preset has it. A run or a model needs `task_for`."""
    preset = TASKS[name]
    return preset.task_class(name, **preset.variant)  # type: ignore[arg-type]


def task_for(settings: Settings) -> Task:
    return replace(load_task(settings.task), **changes_to_preset(settings))  # type: ignore[arg-type]


def changes_to_preset(settings: Settings) -> dict[str, object]:
    variant = TASKS[settings.task].variant
    values = {name: getattr(settings, name) for name in variant}
    return {name: value for name, value in values.items() if value not in (None, variant[name])}


def _reading(language: str, scorer: str, *kinds: str, **defaults: object) -> Preset:
    allowed = {kind: kind in kinds for kind in ("unanswerable", "yes_no")}
    variant = {"language": language, "scorer": scorer, **allowed}
    return Preset("mrc.tasks.reading.task:ReadingTask", defaults, variant, published=True)


# Chinese BERT reads traditional text better once it is simplified.
register("drcd", _reading("traditional", "cmrc", to_simplified=True))
register("cmrc2018", _reading("simplified", "cmrc"))
register("cjrc", _reading("simplified", "cjrc", "unanswerable", "yes_no"))
register("squad", _reading("english", "squad", max_seq_length=384))
register("squad2", _reading("english", "squad", "unanswerable", max_seq_length=384))
register("korquad", _reading("korean", "korquad"))
register("jsquad", _reading("japanese", "jsquad", max_seq_length=384))
register(
    "qa",
    _reading("english", "squad", max_seq_length=384, window_overlap=96)._replace(published=False),
)
register("classify", Preset("mrc.tasks.classify.task:ClassifyTask"))
register("ner", Preset("mrc.tasks.ner.task:NerTask"))
_CHOICE = Preset(
    "mrc.tasks.choice.task:ChoiceTask",
    defaults={"max_query_length": 128, "window_overlap": 32},
    # Under dropout, a new model first learns to score all options alike, and may stay there.
    sample_recipe={**_SAMPLE_RECIPE, "n_batch": 16, "dropout": 0.0},
)
_SPANS = Preset(
    "mrc.tasks.spans.task:SpansTask", defaults={"max_query_length": 128, "window_overlap": 96}
)


def _published(general: Preset, language: str, **recipe: object) -> Preset:
    defaults = {**general.defaults, **recipe}
    return general._replace(defaults=defaults, variant={"language": language}, published=True)


register("choice", _CHOICE)
register("c3", _published(_CHOICE, "simplified", n_batch=16, lr=2e-5, train_epochs=8))
register("race", _published(_CHOICE, "english", n_batch=16, lr=2e-5, train_epochs=3))
register("spans", _SPANS)
register(
    "multispanqa", _published(_SPANS, "english", n_batch=4, train_epochs=3, window_overlap=128)
)
register(
    "pretrain",
    Preset(
        "mrc.tasks.pretrain.task:PretrainTask",
        defaults={"seed": (123,), "max_seq_length": 128},
        sample_recipe={**_SAMPLE_RECIPE, "seed": (123,), "lr": 3e-3},
        published=True,
    ),
)
BUILT_IN_TASKS = frozenset(TASKS.registered)


def _task_name(text: str) -> str:
    name = _ALIASES.get(text.lower(), text.lower())
    if name not in TASKS:
        raise ValueError(f"expected one of {', '.join(TASKS)}")
    return name


# The setting `task` is declared here, since its values are the names above.
TASK = Setting(Settings.task, _task_name, f"the task: {', '.join(TASKS.registered)}, or your own")
