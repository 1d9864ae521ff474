"""Which files of a run folder are ours to replace, including those that earlier releases wrote."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping

from mrc.runs.names import (
    BEST,
    BEST_SO_FAR,
    EVENTS,
    LOG,
    MISTAKES_FILES,
    PAGE,
    REPORT,
    RESULTS,
    SETTINGS,
    TEST_FILES,
    WARNINGS,
)
from mrc.runs.shapes import read_stored
from mrc_base.errors import UserError
from mrc_base.model_files import CONFIG, OWN_SETTINGS
from mrc_base.own_files import OwnFiles, Record
from mrc_base.tokenizer_files import TOKENIZER_FILES
from mrc_base.weight_files import SAFETENSORS

if TYPE_CHECKING:
    from mrc.runs.run_folder import RunFolder
    from mrc.runs.seed_folder import SeedFolder
    from mrc.settings import Settings

_MISTAKES_PAGE, _DOUBTFUL_LABELS = MISTAKES_FILES
_MODEL_FILES = tuple(
    f"{BEST}/{name}" for name in (CONFIG, OWN_SETTINGS, SAFETENSORS, *TOKENIZER_FILES)
)
_TRAINING_STATE = re.compile(
    r"checkpoints/step_\d+/(checkpoint\.json|progress\.json|state\.npz|best_so_far(/.+)?)"
    rf"|{EVENTS}/events\.out\.tfevents\.[\d.]+\.mrc"
)


class RunFiles(OwnFiles):
    """The report on the data, the pages and the list of doubtful labels."""

    advice = "Move it, and run the same command again."

    def recognises(self, name: str, record: Record) -> bool:
        path = self.folder / name
        if name == REPORT:  # the run's own state, once the folder is a run's
            return (self.folder / SETTINGS).exists() or (name not in record and is_our_report(path))
        return name in (PAGE, _MISTAKES_PAGE) and name not in record and is_our_page(path)


class _SettingsCopy(OwnFiles):
    """What --setting_file names, which may be outside the run folder."""

    advice = "Move it, or choose another --setting_file."

    def __init__(self, run: Path, name: str) -> None:
        self.path, self._original = run / name, run / SETTINGS
        super().__init__(self.path.parent)

    def recognises(self, name: str, record: Record) -> bool:
        return self._original.is_file() and self.path.read_bytes() == self._original.read_bytes()


class SeedFiles(OwnFiles):
    """The model and the predictions of a seed or a fold."""

    advice = RunFiles.advice

    def recognises(self, name: str, record: Record) -> bool:
        if _TRAINING_STATE.fullmatch(name):
            return True
        # Earlier releases kept no record, so the files that they trained are known by name.
        trained_earlier = name not in record and record.keys() <= set(TEST_FILES)
        return trained_earlier and name in (*BEST_SO_FAR, *_MODEL_FILES, *TEST_FILES)


def is_our_page(path: Path) -> bool:
    return b"<footer>Written by run-mrc " in path.read_bytes()


def is_our_report(path: Path) -> bool:
    """`preprocess` may have written to the same folder."""
    try:
        return "task" in read_stored(path)
    except UserError:
        return False


def refuse_to_lose_files(
    folder: RunFolder, settings: Settings, stored: Mapping[str, Any], test_hashes: Any
) -> None:
    """Stop if the run would replace or remove a file that the user wrote or edited."""
    own, erased = RunFiles(folder.path), stored if settings.overwrite else {}
    own.check([REPORT, PAGE])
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


def write_copy_of_settings(folder: Path, name: str | None, record: Mapping[str, Any]) -> None:
    """Call it before settings.json is replaced, by which an earlier release's copy is known."""
    if name:
        copy = _SettingsCopy(folder, name)
        copy.write_json(copy.path.name, record)


def _added_to_checkpoints(seed: SeedFolder) -> list[str]:
    """A checkpoint's own files are checked when it is read."""
    folder, steps = seed.checkpoints.folder, seed.checkpoints.steps()
    paths = (path for step in steps for path in folder.glob(f"step_{step}/*"))
    names = (path.relative_to(seed.path).as_posix() for path in paths)
    return [name for name in names if not _TRAINING_STATE.fullmatch(name)]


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
