"""The setting `task`. It is declared here, since its values are the names in the registry."""

from __future__ import annotations

from mrc.settings import Setting, Settings, values
from mrc.tasks import ALIASES, TASKS


def _task_name(text: str) -> str:
    return str(values.one_of(*TASKS)(ALIASES.get(text.lower(), text.lower())))


TASK = Setting(Settings.task, _task_name, ", ".join(TASKS))
