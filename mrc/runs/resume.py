"""Choose a run's folder, and check that the run may start or resume there without losing files."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Dict, List, Mapping, NamedTuple, Sequence, Union

from mrc.runs.files import (
    BEST_SO_FAR,
    EVENTS,
    FORMAT,
    LOG,
    MISTAKES_FILES,
    PAGE,
    REPORT,
    RESULTS,
    SETTINGS,
    TEST_FILES,
    WARNINGS,
    read_stored,
)
from mrc.runs.folders import (
    TRAINING_STATE,
    RunFiles,
    RunFolder,
    SeedFiles,
    SeedFolder,
    is_our_report,
)
from mrc.runs.given_data import copies_to_replace, keep_copies
from mrc.settings import Settings, with_own_defaults
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, remove, write_json
from mrc_base.log import log
from mrc_base.model_files import ModelFiles
from mrc_base.own_files import OwnFiles, Record

InputHashes = Dict[str, Union[str, List[str]]]  # by name; a list has one for each file or teacher

_MISTAKES_PAGE, _DOUBTFUL_LABELS = MISTAKES_FILES
_DEFAULTS = {**Settings().as_json(), **Settings().binding()}
OVERLAP = "training examples that are also in dev or test"  # an input, where there are some
_OPTIONAL_INPUTS = {"teacher", "unlabelled_file", OVERLAP, "plugins source"}
# Older runs named a task or callbacks and stored no hash. A change of name shows in the settings.
_ONCE_UNRECORDED = {"task source", "callbacks source"}


class RunIdentity(NamedTuple):
    """The settings and inputs that identify a run."""

    settings: Settings
    model: ModelFiles
    hashes: InputHashes

    @property
    def binding_hashes(self) -> InputHashes:
        return {name: value for name, value in self.hashes.items() if name != "test_file"}


def folder_for(run: RunIdentity) -> RunFolder:
    """Return the folder that the user named, or one named by a hash of the run's identity."""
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


def prepare_folder(folder: RunFolder, run: RunIdentity) -> JsonObject:
    """Refuse a folder in which files would be lost, and clear it for --overwrite.

    Return the stored settings of the run to resume. They are empty if this run is a new one.
    """
    stored = read_stored(folder.path / SETTINGS)
    if not stored:
        _refuse_foreign_folder(folder)
    _refuse_to_erase_inputs(folder, run, stored)
    _refuse_to_lose_files(folder, run, stored)
    if stored and run.settings.overwrite:
        for seed in folder.seeds().values():
            seed.erase()
        for path in _own_files(folder.path, stored):
            remove(path)
    # A run that failed before its first step binds the folder to nothing.
    if any(seed.has_work() for seed in folder.seeds().values()):
        return stored
    if stored:
        remove(folder.path / WARNINGS)
    return {}


def record_run(
    folder: RunFolder,
    run: RunIdentity,
    resumed: JsonObject,
    notes: Mapping[str, object],
    data_report: JsonObject,
) -> None:
    """Write settings.json and report.json, unless the `resumed` run had other settings or data."""
    if resumed:
        _refuse_differences(folder.path, resumed, run)
        _compare_training_data(folder.path, data_report.get("train", {}))
    files = keep_copies(folder.path, run.settings)
    record = {"format": FORMAT, **run.settings.as_json(), **files, **notes, "inputs": run.hashes}
    if run.settings.setting_file:  # first: an earlier release's copy is known by settings.json
        copy = _SettingsCopy(folder.path, run.settings.setting_file)
        copy.write_json(copy.path.name, record)
    write_json(folder.path / SETTINGS, record)
    RunFiles(folder.path).write_json(REPORT, data_report)


def differences(
    stored: JsonObject, settings: Mapping[str, object], hashes: Mapping[str, object]
) -> list[str]:
    """Describe, a line each, the settings and inputs that differ from the stored ones."""
    before = {**_DEFAULTS, **with_own_defaults(stored)}
    before["xla"] = bool(before["xla"])  # as `Settings.binding` gives it
    dropped = dict.fromkeys(stored.get("inputs", {}).keys() & _OPTIONAL_INPUTS)
    return [
        f"  {name}: was {json.dumps(before.get(name))}, now {json.dumps(value)}"
        for name, value in settings.items()
        if before.get(name) != value
    ] + [
        f"  {name}: the content differs"
        for name, value in {**dropped, **hashes}.items()
        if stored.get("inputs", {}).get(name, value if name in _ONCE_UNRECORDED else None) != value
    ]


def _refuse_differences(path: Path, stored: JsonObject, run: RunIdentity) -> None:
    lines = differences(stored, run.settings.binding(), run.binding_hashes)
    if lines:
        heading = f"{path} holds a run with other settings or data:"
        advice = "Choose another --output_dir, or add --overwrite to replace that run."
        raise UserError("\n".join([heading, *lines, advice]))
    before, now = stored.get("micro_batch"), run.settings.micro_batch
    if before != now and not run.settings.xla:  # a compiled step's dropout does not depend on it
        log.warning(
            f"--micro_batch was {before} and is now {now}. "
            "The batches stay the same, but the dropout masks differ from here on."
        )


def _compare_training_data(path: Path, train: Mapping[str, object]) -> None:
    """Detect that this release makes other examples of the same files than the run's did."""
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


def _refuse_foreign_folder(folder: RunFolder) -> None:
    in_the_way = [
        *(path for name in (RESULTS, PAGE, WARNINGS) for path in folder.path.glob(name)),
        *(path for path in folder.path.glob(REPORT) if not is_our_report(path)),
        *(seed.path for seed in folder.seeds().values()),
    ]
    if in_the_way:
        raise UserError(
            f"{folder.path}: has {in_the_way[0].name} but no {SETTINGS}, so it is not a run "
            "folder. Choose another --output_dir."
        )


def _refuse_to_erase_inputs(folder: RunFolder, run: RunIdentity, stored: JsonObject) -> None:
    settings = run.settings
    if settings.overwrite:
        cause = "--overwrite"
        removed = [path for seed in folder.seeds().values() for path in seed.own_paths()]
        removed += _own_files(folder.path, stored)
    else:  # a seed that trains replaces its best/ and clears its checkpoints
        cause = "training an unfinished seed"
        waiting = [seed for seed in map(folder.seed, settings.seed) if not seed.result()]
        removed = [path for seed in waiting for path in seed.own_paths()]
    model = filter(None, [run.model.weights, run.model.config, run.model.vocab])
    teachers = map(Path, settings.teacher)
    data = map(
        Path,
        [*settings.train_file, *settings.dev_file, *settings.test_file, *settings.unlabelled_file],
    )
    for paths, use in [(model, "starts from"), (data, "reads"), (teachers, "learns from")]:
        for path in paths:
            if _is_removed_with(path, removed):
                raise UserError(
                    f"{cause} would remove {path}, which this run {use}. "
                    "Move it, or choose another --output_dir."
                )


def _own_files(folder: Path, stored: JsonObject) -> list[Path]:
    # The log goes on: it may be a file that the user began.
    of_folds = MISTAKES_FILES if stored.get("folds") else ()
    names = filter(None, [RESULTS, REPORT, PAGE, WARNINGS, *of_folds, stored.get("setting_file")])
    paths = (folder / name for name in names)
    return [path for path in paths if path.is_file() and folder.resolve() in path.resolve().parents]


def _is_removed_with(path: Path, removed: Sequence[Path]) -> bool:
    """Whether the file, or a folder or link on the way to it, is among `removed`."""
    places = {each.parent.resolve() / each.name for each in removed}
    steps = (step for way in (path.absolute(), path.resolve()) for step in (way, *way.parents))
    return any(step.parent.resolve() / step.name in places for step in steps)


def _refuse_to_lose_files(folder: RunFolder, run: RunIdentity, stored: JsonObject) -> None:
    """Stop if the run would replace or remove a file that the user wrote or edited."""
    settings, test_hashes = run.settings, run.hashes.get("test_file")
    own, erased = RunFiles(folder.path), stored if settings.overwrite else {}
    own.check([REPORT, PAGE, *copies_to_replace(folder.path, settings)])
    if settings.folds or erased.get("folds"):
        # Nothing tells whether an earlier release's list was edited, and its run must resume.
        # At the run's end that list stays, unless the new one is the same.
        is_unknown = stored and not erased and _DOUBTFUL_LABELS not in own.record()
        own.check([_MISTAKES_PAGE] if is_unknown else MISTAKES_FILES)
    _check_copies_of_settings(folder.path, settings, erased.get("setting_file"))
    for number, seed in folder.seeds().items():
        for each in (seed, *seed.folds().values()):
            if settings.overwrite:
                checkpoints = each.checkpoints.folder.name
                SeedFiles(each.path).check([*BEST_SO_FAR, *TEST_FILES, checkpoints, EVENTS])
            elif number in settings.seed and not each.result():
                SeedFiles(each.path).check([*BEST_SO_FAR, *_added_to_checkpoints(each)])
        if test_hashes and not erased and seed.result().get("test_sha256") != test_hashes:
            SeedFiles(seed.path).check(TEST_FILES)


def _added_to_checkpoints(seed: SeedFolder) -> list[str]:
    """List the user's files in checkpoints. A checkpoint's own are verified when it is read."""
    folder, steps = seed.checkpoints.folder, seed.checkpoints.steps()
    paths = (path for step in steps for path in folder.glob(f"step_{step}/*"))
    names = (path.relative_to(seed.path).as_posix() for path in paths)
    return [name for name in names if not TRAINING_STATE.fullmatch(name)]


def _check_copies_of_settings(folder: Path, settings: Settings, erased: str | None) -> None:
    names = [settings.setting_file]
    taken = (REPORT, RESULTS, PAGE, WARNINGS, LOG, settings.log_file, *MISTAKES_FILES)
    if settings.setting_file and settings.setting_file in taken:
        raise UserError(f"--setting_file {settings.setting_file}: the run has another use for it")
    if erased and folder.resolve() in (folder / erased).resolve().parents:
        names.append(erased)
    for name in filter(None, names):
        copy = _SettingsCopy(folder, name)
        copy.check([copy.path.name])


class _SettingsCopy(OwnFiles):
    """The copy of settings.json that --setting_file names. It may be outside the run folder."""

    advice = "Move it, or choose another --setting_file."

    def __init__(self, run: Path, name: str) -> None:
        self.path, self._original = run / name, run / SETTINGS
        super().__init__(self.path.parent)

    def recognises(self, name: str, record: Record) -> bool:
        return self._original.is_file() and self.path.read_bytes() == self._original.read_bytes()
