"""All that is known of a setting, said once where it is declared."""

from __future__ import annotations

from dataclasses import field, fields
from typing import Any, NamedTuple

from mrc.settings import values


class Setting(NamedTuple):
    default: Any  # a tuple, if the setting takes several values
    parse: values.Parser
    help: str
    on_default: str = ""  # for --help: what None stands for, or when another default holds
    free: bool = False  # it may change when a run resumes
    saved: bool = False  # a model folder needs it, to answer as it did in training
    fixed_by_training: bool = False  # it is saved, but `predict` has no flag to replace it
    of_one_run: bool = False  # a run made from another's settings must not take it over
    of_machine: bool = False  # a sweep sets it for each trial, and leaves it out of its best

    @property
    def many(self) -> bool:
        return isinstance(self.default, tuple)


def setting(default: Any, parse: values.Parser, help: str, **marks: Any) -> Any:
    """A field of `Settings`. `marks` are the later fields of `Setting`."""
    return field(default=default, metadata={"setting": Setting(default, parse, help, **marks)})


def declared_in(group: Any) -> dict[str, Setting]:
    return {each.name: each.metadata["setting"] for each in fields(group) if each.metadata}
