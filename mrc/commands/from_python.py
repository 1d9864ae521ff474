"""`mrc.train`: the `train` subcommand in a child process, so that the caller's is unchanged.

TensorFlow keeps its devices, threads and memory for as long as a process lives.
"""

from __future__ import annotations

import argparse
import logging
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Sequence, TypeVar

import cloudpickle

from models.families import FAMILIES
from mrc import machine
from mrc.commands import console, diagnosing_tensorflow, parser_for
from mrc.commands.flags import load_plugins_in, words_for
from mrc.commands.in_memory import as_files
from mrc.commands.train import run_training
from mrc.experiments.sweep.processes import TetheredProcess
from mrc.huge_pages import with_huge_pages
from mrc.plugins.patches import refuse_patches
from mrc.registry import CALLBACKS, LOSSES, TASKS
from mrc.runs import given_data
from mrc.runs.files import RESULTS
from mrc.runs.folders import RunFolder
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, draft_in, read_object, remove, write_json
from mrc_base.log import log
from mrc_base.registry import Registry

T = TypeVar("T")

_CHILD = f"from {__name__} import _in_child; sys.exit(_in_child(*sys.argv[1:]))"
_OUTCOME, _REGISTERED = "outcome.json", "registered.pickle"  # in a private temporary folder
_CACHE = "cache"  # there too, for the features of data that was given in memory
_REGISTRIES: tuple[Registry, ...] = (TASKS, LOSSES, CALLBACKS, FAMILIES)

_importing_users_code = threading.Event()  # set only in the child


@dataclass(frozen=True)
class TrainingResult:
    results: JsonObject  # what results.json holds
    best_model: Path | None  # None with folds, or with save_best=False
    folder: Path


def train(**settings: object) -> TrainingResult:
    """Fine-tune a model, or resume doing so. `settings` are named as the flags of `train` are.

    A list of dicts, a DataFrame or a Dataset may stand for any data file.
    """
    if _importing_users_code.is_set():  # each child would start another, without end
        raise UserError(
            "mrc.train is called while its own process imports your code. Put the call under "
            'if __name__ == "__main__".'
        )
    # Unlike a TemporaryDirectory, a draft that a kill leaves behind is deleted by the next call.
    with draft_in(Path(tempfile.gettempdir())) as scratch:
        files = as_files(settings, scratch / given_data.FOLDER)
        words = words_for(files)
        # Only the child runs the plugins, so only it knows their tasks.
        known = {**files, "task": None} if settings.get("plugins") else files
        arguments = parser_for("train").parse(words_for(known))
        if arguments.dry_run:
            raise UserError("dry_run gives no results to return: use `run-mrc train --dry_run`")
        refuse_patches(_registered_in_use(arguments, settings.get("task")))
        registered = [_pickled(registry) for registry in _REGISTRIES]
        Path(scratch, _REGISTERED).write_bytes(pickle.dumps(registered))
        code = _run_child([*machine.python_running(_CHILD), str(scratch), *words])
        path = Path(scratch, _OUTCOME)
        outcome = read_object(path) if path.exists() else {}
    cause = outcome.get("cause", "its process was killed or stopped")
    if code == console.EXIT_CODE_OF_USER_ERRORS:
        raise UserError(cause)
    if code:
        raise RuntimeError(f"training ended with exit code {code}: {cause}")
    folder = RunFolder(Path(outcome["folder"]))
    try:
        best_model: Path | None = folder.best_model()
    except UserError:
        best_model = None
    return TrainingResult(read_object(folder.path / RESULTS), best_model, folder.path)


def _run_child(command: list[str]) -> int:
    """Run it with its output sent through `sys.stderr`, since a notebook shows nothing else."""
    reading, writing = os.pipe()
    with open(reading, encoding="utf-8", errors="replace") as output:
        with open(writing, "wb") as pipe:
            environment = {**with_huge_pages(os.environ), "PYTHONIOENCODING": "utf-8"}
            child = TetheredProcess(command, stdout=pipe, stderr=subprocess.STDOUT, env=environment)
        try:
            for line in output:
                print(line, end="", file=sys.stderr, flush=True)
        except BaseException:  # Ctrl-C, above all: the child then saves a checkpoint
            child.stop()
            output.read()
            raise
        finally:
            code = child.wait()
    return code


def _in_child(scratch: str, *words: str) -> int:
    data, cache = Path(scratch, given_data.FOLDER), Path(scratch, _CACHE)
    messages = _Shortening(scratch)
    if data.exists():
        os.environ["MRC_CACHE"] = str(cache)  # cached features hold the texts too
        log.addFilter(messages)

    def command(words: list[str]) -> int:
        try:
            with diagnosing_tensorflow():
                _register_pickled(pickle.loads(Path(scratch, _REGISTERED).read_bytes()), words)
                folder = run_training(parser_for("train").parse(words))
        except Exception as error:
            write_json(Path(scratch, _OUTCOME), {"cause": messages.shorten(str(error))})
            raise
        finally:  # the caller may have been killed
            remove(data)
            remove(cache)
        write_json(Path(scratch, _OUTCOME), {"folder": os.path.abspath(str(folder))})
        return 0

    return console.run_as_program(command, words)


class _Shortening(logging.Filter):
    """Makes messages name the argument that held the data, and not its temporary file."""

    def __init__(self, scratch: str) -> None:
        super().__init__()
        self._prefix = os.path.join(scratch, given_data.FOLDER, "")

    def shorten(self, message: str) -> str:
        return message.replace(self._prefix, "")

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.shorten(record.getMessage()), ()
        return True


# What the caller registered. cloudpickle stores a module's classes and functions by their import
# paths, and those of a script or a notebook whole.


def _registered_in_use(arguments: argparse.Namespace, task: object) -> list[object]:
    preset = TASKS.registered.get(str(task))
    return [
        preset and preset.task,
        LOSSES.registered.get(getattr(arguments, "loss", "")),
        *map(CALLBACKS.registered.get, getattr(arguments, "callbacks", ())),
    ]


def _pickled(registry: Registry[T]) -> dict[str, bytes | str]:
    """Pickle each item by itself. For one that cannot be pickled, give the reason."""
    items: dict[str, bytes | str] = {}
    for name, item in registry.registered.items():
        try:
            items[name] = cloudpickle.dumps(item)
        except Exception as error:  # the user's objects may raise anything
            items[name] = f"{type(error).__name__}: {error}"
    return items


def _register_pickled(pickled: Sequence[Mapping[str, bytes | str]], words: Sequence[str]) -> None:
    """Register the plugins' items, and the caller's over them.

    One that cannot be copied fails only if it is used.
    """
    wanted = [
        (registry, name, items[name])
        for registry, items in zip(_REGISTRIES, pickled)
        for name in items
        if name not in registry.registered  # built in
    ]
    _importing_users_code.set()
    try:
        load_plugins_in(words)
        # All are loaded first, since an import may register its own item under such a name.
        loaded = [(registry, name, _unpickled(item)) for registry, name, item in wanted]
    finally:
        _importing_users_code.clear()
    for registry, name, item in loaded:
        registry.registered.pop(name, None)
        if isinstance(item, str):
            registry.unavailable[name] = (
                f"{name!r} is registered here, but mrc.train runs in a new process, to which it "
                f"cannot be copied ({item}). Define it at the top level of a module, or let it "
                "make what cannot be pickled when it runs."
            )
        else:
            registry.registered[name] = item
            registry.copied.add(name)


def _unpickled(item: bytes | str) -> object:
    try:
        return pickle.loads(item) if isinstance(item, bytes) else item
    except Exception as error:  # importing the user's module may raise anything
        return f"{type(error).__name__}: {error}"
