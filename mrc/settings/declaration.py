"""How a setting is declared: its default, its parser, its help and how it is stored."""

from __future__ import annotations

from dataclasses import field, fields
from typing import Any, Dict, NamedTuple

from mrc.settings import values

SettingValues = Dict[str, Any]  # some settings' values, by name


class Setting(NamedTuple):
    default: object  # a tuple, if the setting takes several values
    parse: values.Parser
    help: str
    on_default: str = ""  # for --help: what None stands for, or when another default holds
    free: bool = False  # it may change when a run resumes
    saved: bool = False  # it is saved with a model, which needs it to predict as in training
    fixed_by_training: bool = False  # it is saved, but `predict` has no flag to replace it
    of_one_run: bool = False  # a run made from another's settings must not inherit it
    of_machine: bool = False  # a sweep sets it for each trial, and leaves it out of its best

    @property
    def many(self) -> bool:
        return isinstance(self.default, tuple)


def setting(
    default: object, parse: values.Parser, help: str, on_default: str = "", **marks: bool
) -> Any:
    """Declare a field of `Settings`. `marks` are the boolean fields of `Setting`."""
    declared = Setting(default, parse, help, on_default, **marks)
    return field(default=default, metadata={"setting": declared})


def declared_in(group: type) -> dict[str, Setting]:
    return {each.name: each.metadata["setting"] for each in fields(group) if each.metadata}
