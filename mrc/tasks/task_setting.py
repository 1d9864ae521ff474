"""The setting `task`. It is declared here, since its values are the names in the registry."""

from __future__ import annotations

from typing import Any, Mapping

from mrc.settings import Setting, Settings, values
from mrc.settings.releases import release_in
from mrc.tasks import ALIASES, TASKS


def _task_name(text: str) -> str:
    return str(values.one_of(*TASKS)(ALIASES.get(text.lower(), text.lower())))


TASK = Setting(Settings.task, _task_name, ", ".join(TASKS))


def task_meant_by(given: Mapping[str, Any]) -> str:
    """The task of a command that names none."""
    names_files = any(given.get(f"{split}_file") for split in ("train", "dev", "test"))
    return release_in(given).task_of_files if names_files else Settings.task
