"""Read --config: a JSON object, a sweep's best_settings.json or a run's settings.json."""

from __future__ import annotations

import os

from mrc.registry import TASK
from mrc.runs.files import FORMAT
from mrc.settings import DECLARED, OF_ONE_RUN, SettingValues
from mrc.settings.parsing import parse_settings
from mrc.settings.releases import release_of
from mrc_base.errors import UserError
from mrc_base.files import read_object, validate_format
from mrc_base.log import log

# The keys of a stored file that are not settings.
_NOTES = ("format", "ranks", "versions", "model_revision", "inputs", "sweep")
_SAMPLE_FILES = ("train_file", "dev_file", "bert_config_file", "vocab_file")


def read_config(path: str, flags: SettingValues) -> SettingValues:
    """Return the file's settings that still apply beside the `flags`. Either may hold "task"."""
    stored = read_object(path, example='{"lr": 5e-5}')
    if "format" in stored:
        validate_format(stored, FORMAT, path)
    if stored.get("plugins") and "plugins" not in flags:  # the file may be somebody else's
        raise UserError(
            f"{path}: names the plugins {stored['plugins']!r}, and a settings file may not run "
            "code. If you trust them, name them with --plugins too."
        )
    settings = _settings_in(stored, path)
    dropped: list[str] = []
    if "format" in stored:  # a run or a sweep wrote it, and meant the defaults of its release
        settings.setdefault("defaults", release_of(stored))
    if "format" in stored and "inputs" in stored:
        if not settings.keys() & {"dev_file", "dev_share", "folds"}:
            settings["dev_share"] = 0.0  # that run held nothing out
        dropped += OF_ONE_RUN  # or the new run would write over that one
        if flags.keys() & {"model", "vocab_file"}:
            dropped += ["do_lower_case", "vocab_size"]  # they describe the run's own model
    if settings.get("sample") and not _stays_on_sample(path, settings, flags):
        dropped += ["sample", "data_dir", *_SAMPLE_FILES]
    return {name: settings[name] for name in settings if name not in dropped}


def _settings_in(stored: SettingValues, path: str) -> SettingValues:
    notes = _NOTES if "format" in stored else ()
    given = {key.replace("-", "_"): value for key, value in stored.items() if key not in notes}
    sample = isinstance(given.get("sample"), bool) and given.pop("sample")  # it has no flag
    settings = parse_settings(given, {"task": TASK, **DECLARED}, path)
    return {**settings, "sample": True} if sample else settings


def _stays_on_sample(path: str, settings: SettingValues, flags: SettingValues) -> bool:
    task = settings.get("task")
    if flags.keys() & {"train_file", "data_dir"} or flags.get("task", task) != task:
        return False
    files = [settings.get(name, ()) for name in _SAMPLE_FILES]
    if all(
        os.path.exists(f) for each in files for f in ([each] if isinstance(each, str) else each)
    ):
        return True
    log.warning(
        f"{path}: its copy of the sample is gone, so the data is found as if none was named"
    )
    return False
