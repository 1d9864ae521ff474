"""Detect that a command resumes a run of an earlier release, which keeps its own defaults."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Callable, Collection

from mrc.registry import TASKS, load_task
from mrc.runs.files import SETTINGS, read_stored
from mrc.runs.folders import RunFolder
from mrc.runs.resume import differences
from mrc.settings import GOOGLE_FILES, Settings, SettingValues
from mrc.settings.releases import CURRENT, release_of
from mrc.tasks.protocols import formats_of
from mrc_base.errors import UserError
from mrc_base.log import log


def settings_to_resume(
    task: str | None,
    given: SettingValues,
    resolve: Callable[[SettingValues], Settings],
    searched: Collection[str] | None = None,
) -> SettingValues:
    """Propose `defaults`, and what `qa` chose then, if the command resumes such a run.

    `resolve` gives the settings that the command would have with some values. A sweep names the
    settings that it has `searched`, and its first trial stands for the run.
    """
    if "defaults" in given or given.get("overwrite"):
        return {}
    named = given.get("checkpoint_dir")
    for folder in [Path(named)] if named else sorted(Path("runs").glob("*/*")):
        with suppress(UserError):  # a folder that cannot be read is reported if it is used
            stored = _stored_settings(folder, is_sweep=searched is not None)
            if not stored or release_of(stored) >= CURRENT:
                continue
            proposed = {**_chosen_from_data(stored), "defaults": release_of(stored)}
            if named or (
                _has_same_data(stored, task, given)
                and _has_same_settings(stored, resolve({**proposed, **given}), given, searched)
            ):
                log.info(
                    f"{folder} was begun by an earlier release, and keeps its defaults "
                    f"(--defaults {proposed['defaults']}). A new --output_dir gets today's."
                )
                return proposed
    return {}


def _stored_settings(folder: Path, is_sweep: bool) -> SettingValues:
    """Read the settings of the run or of a sweep's first trial. Empty if nothing has begun."""
    if is_sweep:
        return read_stored(min(folder.glob(f"trial_*/{SETTINGS}"), default=folder / SETTINGS))
    has_work = any(seed.has_work() for seed in RunFolder(folder).seeds().values())
    return read_stored(folder / SETTINGS) if has_work else {}


def _chosen_from_data(stored: SettingValues) -> SettingValues:
    """Return what `qa` chose for the run. Today's rules for reading files may choose otherwise."""
    names = TASKS["qa"].variant if stored.get("task") == "qa" and not stored.get("sample") else ()
    return {name: stored[name] for name in names if stored.get(name) is not None}


def _has_same_data(stored: SettingValues, task: str | None, given: SettingValues) -> bool:
    if stored.get("task") not in TASKS.registered or task not in (None, stored["task"]):
        return False
    fingerprint = formats_of(load_task(stored["task"])).fingerprint
    return all(
        list(map(fingerprint, given[name])) == stored.get("inputs", {}).get(name)
        for name in given.keys() & {"train_file", "dev_file"}
    )


def _has_same_settings(
    stored: SettingValues,
    settings: Settings,
    given: SettingValues,
    searched: Collection[str] | None,
) -> bool:
    asked = settings.binding()
    if not settings.sample:  # whose files lie in the cache
        asked.update({name: getattr(settings, name) for name in ("model", *GOOGLE_FILES)})
    left_open = {name for name in asked if asked[name] == "auto"}
    left_open |= {"do_lower_case"} - given.keys()
    compared = {name: asked[name] for name in asked.keys() - left_open - set(searched or ())}
    return not differences({**stored, "inputs": {}}, compared, {})
