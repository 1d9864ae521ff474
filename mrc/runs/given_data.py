"""Keep in the run folder the data that `mrc.train` was given in memory.

It arrives in a draft folder, which is deleted after training. The report and `compare` need it
later, so settings.json names the copies.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from mrc.runs.folders import RunFiles
from mrc.settings import Settings
from mrc_base.files import is_draft

DATA_SETTINGS = ("train_file", "dev_file", "test_file", "unlabelled_file")
FOLDER = "given"  # in the draft
_COPY = re.compile(r"given_[a-z]+_file(_\d+)?\.json")


def is_copy(path: str) -> bool:
    return bool(_COPY.fullmatch(Path(path).name))


def copies_to_replace(folder: Path, settings: Settings) -> list[str]:
    """Name the copies that this run writes and, with --overwrite, those that it removes."""
    read = {Path(path).resolve() for path in _data_files(settings)}
    earlier = filter(is_copy, RunFiles(folder).record()) if settings.overwrite else ()
    unused = [name for name in earlier if (folder / name).resolve() not in read]
    return [*_copy_names(settings).values(), *unused]


def keep_copies(folder: Path, settings: Settings) -> dict[str, list[str]]:
    """Copy the data into the run folder. Return the settings of data files, with the new paths."""
    copies, replaced = _copy_names(settings), copies_to_replace(folder, settings)
    if replaced:
        with RunFiles(folder).replacing(replaced) as draft:
            for path, name in copies.items():
                shutil.copyfile(path, draft / name)
    return {
        name: [str(folder / copies[x]) if x in copies else x for x in getattr(settings, name)]
        for name in DATA_SETTINGS
    }


def _data_files(settings: Settings) -> list[str]:
    return [path for name in DATA_SETTINGS for path in getattr(settings, name)]


def _copy_names(settings: Settings) -> dict[str, str]:
    """Map each temporary file, such as train_file[1], to its copy's name."""
    paths = (Path(path) for path in _data_files(settings))
    return {
        str(path): f"given_{path.name.replace('[', '_').rstrip(']')}.json"
        for path in paths
        if path.parent.name == FOLDER and any(map(is_draft, path.parents))
    }
