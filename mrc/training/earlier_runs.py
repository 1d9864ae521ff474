"""Detect that a command goes on with a run of an earlier release, which keeps its defaults."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, Collection, Mapping

from mrc import inputs
from mrc.runs.adoption import differences
from mrc.runs.names import SETTINGS
from mrc.runs.run_folder import RunFolder
from mrc.runs.shapes import read_stored
from mrc.settings import GOOGLE_FILES
from mrc.settings.releases import CURRENT, release_of
from mrc.registry import TASKS, load_task
from mrc.training.start import with_starting_model
from mrc_base.errors import UserError
from mrc_base.log import held_warnings, log


def with_defaults_of_run(
    task: str | None, given: Mapping[str, Any], searched: Collection[str] | None = None
) -> dict[str, Any]:
    """Add `defaults` if the command resumes an earlier release's run.

    A sweep gives the names of the settings that it has `searched`, and its trials are looked at.
    """
    if "defaults" in given or given.get("overwrite"):
        return dict(given)
    named = given.get("checkpoint_dir")
    folders = [Path(named)] if named else sorted(Path("runs").glob("*/*"))
    for folder in folders:
        with suppress(UserError):  # a folder that cannot be read is reported if it is used
            stored = _begun_in(folder, is_sweep=searched is not None)
            release = release_of(stored) if stored else CURRENT
            earlier = {**_chosen_from_data(stored), **given, "defaults": release}
            if release < CURRENT and (named or _began(stored, task, earlier, searched or ())):
                log.info(
                    f"{folder} was begun by an earlier release, and keeps its defaults "
                    f"(--defaults {release}). A new --output_dir gets today's."
                )
                return earlier
    return dict(given)


def _begun_in(folder: Path, is_sweep: bool) -> dict[str, Any]:
    """The stored settings of the run or of a sweep's first trial. Empty if nothing has begun."""
    if is_sweep:
        return read_stored(min(folder.glob(f"trial_*/{SETTINGS}"), default=folder / SETTINGS))
    has_work = any(seed.has_work() for seed in RunFolder(folder).seeds().values())
    return read_stored(folder / SETTINGS) if has_work else {}


def _chosen_from_data(stored: Mapping[str, Any]) -> dict[str, Any]:
    """What `qa` chose for the run. Today's rules for reading its files may choose otherwise."""
    preset = TASKS.get(stored.get("task", ""))
    names = preset.variant if preset and preset.follows_data and not stored.get("sample") else ()
    return {name: stored[name] for name in names if stored.get(name) is not None}


def _began(
    stored: Mapping[str, Any], task: str | None, given: Mapping[str, Any], searched: Collection[str]
) -> bool:
    """Whether this command gave the stored run, under the defaults that `given` names."""
    if stored.get("task") not in TASKS or task not in (None, stored["task"]):
        return False
    fingerprint = load_task(stored["task"]).data.fingerprint
    for name in given.keys() & {"train_file", "dev_file"}:
        if list(map(fingerprint, given[name])) != stored.get("inputs", {}).get(name):
            return False
    with held_warnings():
        settings = inputs.resolve(*with_starting_model(task, given), to_train=True)
    asked = settings.binding()
    if not settings.sample:  # whose files lie in the cache
        asked.update({name: getattr(settings, name) for name in ("model", *GOOGLE_FILES)})
    left_open = {name for name in asked if asked[name] == "auto"}
    left_open |= {"do_lower_case"} - given.keys()
    compared = {name: asked[name] for name in asked.keys() - left_open - set(searched)}
    return not differences({**stored, "inputs": {}}, compared, {})
