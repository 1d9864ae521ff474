"""Run the files and modules of --plugins, and hash the user's code that a run trains with.

Only a flag or an argument names a plugin. No stored file can make us run one.
"""

from __future__ import annotations

import hashlib
import os
import sys
import traceback
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, Sequence

from mrc.plugins.sources import hash_of, hash_of_module, is_ours
from mrc.registry import CALLBACKS, LOSSES, TASKS
from mrc.settings import Settings
from mrc_base.errors import UserError


class _Plugin(NamedTuple):
    module: ModuleType
    hash: str  # of its source when it ran


_loaded: dict[str, _Plugin] = {}  # by the name that the user gave


def load_plugins(names: Sequence[str]) -> None:
    """Run each file or module once. It registers what it offers."""
    for name in names:
        if name in _loaded:
            continue
        try:
            is_path = name.endswith(".py") or os.sep in name or os.path.exists(name)
            module = _run_file(Path(name)) if is_path else import_module(name)
            _loaded[name] = _Plugin(module, hash_of_module(module))
        except Exception as error:  # the user's code may raise anything
            raise UserError(f"--plugins {name}: {_describe(error)}") from error


def loaded_plugins() -> list[str]:
    return list(_loaded)


def require_same_plugins() -> None:
    """Refuse a plugin that was edited after it ran, since its hash would be of other code."""
    for name, plugin in _loaded.items():
        try:
            is_same = hash_of_module(plugin.module) == plugin.hash
        except (SyntaxError, ValueError):
            is_same = False
        if not is_same:
            raise UserError(
                f"--plugins {name}: its source has changed since this command began. Put it back "
                "to go on, or choose another --output_dir for the new code."
            )


def source_hashes(settings: Settings) -> dict[str, list[str]]:
    """Hash the plugins, and the task, loss and callbacks that are not built in.

    A key is left out where there is nothing to hash, since the hashes name a run's folder.
    """
    for name in settings.plugins:
        if name not in _loaded:  # settings can come from files, so they never load one
            raise UserError(f"the settings name the plugin {name!r}, but --plugins does not")
    require_same_plugins()
    task, losses = TASKS[settings.task].task_class, filter(None, [settings.loss])
    own_tasks = [] if is_ours(task.__module__) else [task]
    hashes = {
        "plugins source": [_loaded[name].hash for name in settings.plugins],
        "task source": [hash_of(each, settings.task in TASKS.copied) for each in own_tasks],
        "loss source": [hash_of(LOSSES[name], name in LOSSES.copied) for name in losses],
        "callbacks source": [
            hash_of(CALLBACKS[name], name in CALLBACKS.copied) for name in settings.callbacks
        ],
    }
    return {name: each for name, each in hashes.items() if each}


def _run_file(path: Path) -> ModuleType:
    file = path.resolve()
    if file.is_dir():  # in `report --plugins mine.py RUN`, the flag takes the run's folder too
        raise UserError(
            "is a folder. Put a run's folder before --plugins. For a package, name its __init__.py."
        )
    if not file.is_file():
        raise UserError("no such file")
    if file.suffix != ".py":
        raise UserError("expected a .py file, or a module's name")
    place = file.parent if file.name == "__init__.py" else file
    # Last, so that it finds the files beside it and none of them hides an installed module.
    if str(place.parent) not in sys.path:
        sys.path.append(str(place.parent))
    name = place.stem
    if not _is_imported_as(name, file):
        name = f"mrc_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:8]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, file)
        assert spec
        module = sys.modules[name] = module_from_spec(spec)
        try:
            # Not from cached bytecode, which misses an edit of the same size in the same second.
            exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _is_imported_as(name: str, file: Path) -> bool:
    spec = find_spec(name) if name.isidentifier() and name != "__main__" else None
    return bool(spec and spec.origin and Path(spec.origin).resolve() == file)


def _describe(error: Exception) -> str:
    """Give the error and the line of the plugin that led to it."""
    cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    lines = [each for each in traceback.extract_tb(error.__traceback__) if each.name == "<module>"]
    return f"line {lines[0].lineno}: {cause}" if lines else cause
