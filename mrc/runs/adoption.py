"""Which folder a run takes, and whether it may go on with what is there."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from mrc.runs.names import FORMAT, MISTAKES_FILES, PAGE, REPORT, RESULTS, SETTINGS, WARNINGS
from mrc.runs.own_files import RunFiles, is_our_report, refuse_to_lose_files, write_copy_of_settings
from mrc.runs.run_folder import RunFolder
from mrc.runs.shapes import read_stored
from mrc.settings import Settings, with_own_defaults
from mrc_base.errors import UserError
from mrc_base.files import remove, write_json
from mrc_base.log import log
from mrc_base.model_files import ModelFiles

_DEFAULTS = Settings().as_json()
OVERLAP = "training examples that are also in dev or test"  # an input, where there are some
_OPTIONAL_INPUTS = {"teacher", "unlabelled_file", OVERLAP}


class RunIdentity(NamedTuple):
    """All that makes a run what it is."""

    settings: Settings
    model: ModelFiles
    hashes: Mapping[str, Any]  # of the inputs, by name

    @property
    def binding_hashes(self) -> dict[str, Any]:
        return {name: value for name, value in self.hashes.items() if name != "test_file"}


def folder_for(run: RunIdentity) -> RunFolder:
    """The folder that the user named, or one named after the run."""
    settings = run.settings
    if settings.checkpoint_dir:
        return RunFolder(Path(settings.checkpoint_dir))
    # Defaults are left out, so that a release with a new setting finds the same folder.
    chosen = dict(item for item in settings.binding().items() if item not in _DEFAULTS.items())
    model = "sample" if settings.sample else Path(run.model.name).resolve().name
    return RunFolder(default_path(settings.task, model, [chosen, run.binding_hashes]))


def default_path(task: str, name: str, identity: object) -> Path:
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return Path("runs", task, f"{name}_{digest[:8]}")


def adopt(
    folder: RunFolder,
    run: RunIdentity,
    fastest_precision: Callable[[], str],
    notes: Mapping[str, Any],
    data_report: Mapping[str, Any],
) -> Settings:
    """Check that `run` may go on here. Store its settings, its precision and the rest."""
    settings = replace(run.settings, checkpoint_dir=str(folder.path))
    stored = read_stored(folder.path / SETTINGS)
    if not stored:
        _refuse_anothers_files(folder)
    _refuse_to_erase_inputs(folder, run, stored)
    refuse_to_lose_files(folder, settings, stored, run.hashes.get("test_file"))
    if stored and settings.overwrite:
        for seed in folder.seeds().values():
            seed.erase()
        for path in _own_files(folder.path, stored):
            remove(path)
    # A run that failed before its first step binds the folder to nothing.
    resuming = any(seed.has_work() for seed in folder.seeds().values())
    if settings.precision == "auto":
        chosen = stored["precision"] if resuming else fastest_precision()
        settings = replace(settings, precision=chosen)
    if resuming:
        # Its seeds must be scored and chosen by one release's rules.
        settings = replace(settings, defaults=with_own_defaults(stored)["defaults"])
        _refuse_differences(folder.path, stored, run._replace(settings=settings))
        _check_reading(folder.path, data_report.get("train", {}))
    elif stored:
        remove(folder.path / WARNINGS)

    record = {"format": FORMAT, **settings.as_json(), **notes, "inputs": run.hashes}
    write_copy_of_settings(folder.path, settings.setting_file, record)
    write_json(folder.path / SETTINGS, record)
    RunFiles(folder.path).write_json(REPORT, data_report)
    return settings


def differences(
    stored: Mapping[str, Any], settings: Mapping[str, Any], hashes: Mapping[str, Any]
) -> list[str]:
    """A line for each setting or input that is not as it was stored."""
    before = {**_DEFAULTS, **with_own_defaults(stored)}
    dropped = dict.fromkeys(stored.get("inputs", {}).keys() & _OPTIONAL_INPUTS)
    return [
        f"  {name}: was {json.dumps(before.get(name))}, now {json.dumps(value)}"
        for name, value in settings.items()
        if before.get(name) != value
    ] + [
        f"  {name}: the content differs"
        for name, value in {**dropped, **hashes}.items()
        if stored.get("inputs", {}).get(name) != value
    ]


def _refuse_differences(path: Path, stored: Mapping[str, Any], run: RunIdentity) -> None:
    lines = differences(stored, run.settings.binding(), run.binding_hashes)
    if lines:
        heading = f"{path} holds a run with other settings or data:"
        advice = "Choose another --checkpoint_dir, or add --overwrite to replace that run."
        raise UserError("\n".join([heading, *lines, advice]))
    before, now = stored.get("micro_batch"), run.settings.micro_batch
    if before != now:
        log.warning(
            f"--micro_batch was {before} and is now {now}. "
            "The batches stay the same, but dropout falls differently from here on."
        )


def _check_reading(path: Path, train: Mapping[str, Any]) -> None:
    """A release that mends how a file is read makes other examples of the same bytes."""
    before = read_stored(path / REPORT).get("train", {}) if is_our_report(path / REPORT) else {}
    changed = [
        name
        for name in ("labels", "examples", "windows")
        if name in before and before[name] != train.get(name)
    ]
    cause = f"{path} was begun by a release that read the training files differently"
    if "labels" in changed:
        raise UserError(
            f"{cause}, and its head is for other labels. Finish it with that release, or add "
            "--overwrite to start again."
        )
    for name in changed[:1]:
        log.warning(f"{cause}: it made {before[name]} {name}, and this one {train.get(name)}")


def _refuse_anothers_files(folder: RunFolder) -> None:
    in_the_way = [
        *(path for name in (RESULTS, PAGE, WARNINGS) for path in folder.path.glob(name)),
        *(path for path in folder.path.glob(REPORT) if not is_our_report(path)),
        *(seed.path for seed in folder.seeds().values()),
    ]
    if in_the_way:
        raise UserError(
            f"{folder.path}: has {in_the_way[0].name} but no {SETTINGS}, so it is not a run "
            "folder of ours. Choose another --checkpoint_dir."
        )


def _refuse_to_erase_inputs(folder: RunFolder, run: RunIdentity, stored: Mapping[str, Any]) -> None:
    settings = run.settings
    if settings.overwrite:
        cause = "--overwrite"
        doomed = [path for seed in folder.seeds().values() for path in seed.own_paths()]
        doomed += _own_files(folder.path, stored)
    else:  # a seed that trains replaces its best/ and clears its checkpoints
        cause = "training an unfinished seed"
        waiting = [seed for seed in map(folder.seed, settings.seed) if not seed.result()]
        doomed = [path for seed in waiting for path in seed.own_paths()]
    model = filter(None, [run.model.weights, run.model.config, run.model.vocab])
    teachers = map(Path, settings.teacher)
    data = map(
        Path,
        [*settings.train_file, *settings.dev_file, *settings.test_file, *settings.unlabelled_file],
    )
    for paths, use in [(model, "starts from"), (data, "reads"), (teachers, "learns from")]:
        for path in paths:
            if _goes_with(path, doomed):
                raise UserError(
                    f"{cause} would remove {path}, which this run {use}. "
                    "Move it, or choose another --checkpoint_dir."
                )


def _own_files(folder: Path, stored: Mapping[str, Any]) -> list[Path]:
    # The log goes on: it may be a file that the user began.
    of_folds = MISTAKES_FILES if stored.get("folds") else ()
    names = filter(None, [RESULTS, REPORT, PAGE, WARNINGS, *of_folds, stored.get("setting_file")])
    paths = (folder / name for name in names)
    return [path for path in paths if path.is_file() and folder.resolve() in path.resolve().parents]


def _goes_with(path: Path, removed: Sequence[Path]) -> bool:
    """Whether the file, or a folder or link on the way to it, is among `removed`."""
    places = {each.parent.resolve() / each.name for each in removed}
    steps = (step for way in (path.absolute(), path.resolve()) for step in (way, *way.parents))
    return any(step.parent.resolve() / step.name in places for step in steps)
