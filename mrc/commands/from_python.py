"""`mrc.train`: the `train` subcommand in a child process, so that the caller's is unchanged.

TensorFlow keeps its devices, threads and memory for as long as a process lives.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Callable, Mapping, TypeVar

from models.families import FAMILIES
from mrc import machine
from mrc.commands import console, diagnosing_tensorflow, parser_for
from mrc.commands.flags import words_for
from mrc.commands.train import run_training
from mrc.experiments.sweep.processes import TetheredProcess
from mrc.huge_pages import with_huge_pages
from mrc.registry import CALLBACKS, TASKS
from mrc.runs.files import RESULTS
from mrc.runs.folders import RunFolder
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, read_object, write_json
from mrc_base.registry import Registry, load_reference

T = TypeVar("T")

_CHILD = f"from {__name__} import _in_child; sys.exit(_in_child(*sys.argv[1:]))"
_OUTCOME, _REGISTERED = "outcome.json", "registered.pickle"  # in a private temporary folder
_REGISTRIES: tuple[Registry, ...] = (TASKS, CALLBACKS, FAMILIES)


@dataclass(frozen=True)
class TrainingResult:
    results: JsonObject  # what results.json holds
    best_model: Path | None  # None with folds, or with save_best=False
    folder: Path


def train(**settings: object) -> TrainingResult:
    """Fine-tune a model, or resume doing so. `settings` are named as the flags of `train` are."""
    words = words_for(settings)
    if parser_for("train").parse(words).dry_run:
        raise UserError("dry_run gives no results to return: use `run-mrc train --dry_run`")
    with tempfile.TemporaryDirectory() as scratch:
        registered = [_pickled(registry) for registry in _REGISTRIES]
        Path(scratch, _REGISTERED).write_bytes(pickle.dumps(registered))
        code = _run_child([*machine.python_running(_CHILD), scratch, *words])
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
    def command(words: list[str]) -> int:
        try:
            with diagnosing_tensorflow():
                registered = pickle.loads(Path(scratch, _REGISTERED).read_bytes())
                for registry, items in zip(_REGISTRIES, registered):
                    _register_pickled(registry, items)
                folder = run_training(parser_for("train").parse(words))
        except Exception as error:
            write_json(Path(scratch, _OUTCOME), {"cause": str(error)})
            raise
        write_json(Path(scratch, _OUTCOME), {"folder": os.path.abspath(str(folder))})
        return 0

    return console.run_as_program(command, words)


# What the caller registered. Pickle stores classes and functions by their import paths.


def _pickled(registry: Registry[T]) -> dict[str, bytes | str]:
    """Pickle each item by itself. For one that cannot be pickled, give the reason."""
    items: dict[str, bytes | str] = {}
    for name, item in registry.registered.items():
        try:
            items[name] = pickle.dumps(item)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            # A family may hold lambdas, but its module can be imported.
            reference = _import_path(item)
            items[name] = pickle.dumps(_Imported(reference)) if reference else str(error)
    return items


def _import_path(item: object) -> str | None:
    """Find "module:name" of a global variable that holds `item`, outside the main script."""
    for module_name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and module is not sys.modules["__main__"]:
            for name, value in list(vars(module).items()):
                if value is item:
                    return f"{module_name}:{name}"
    return None


@dataclass(frozen=True)
class _Imported:
    """Unpickles as the object at an import path."""

    reference: str

    def __reduce__(self) -> tuple[Callable[[str], object], tuple[str]]:
        return load_reference, (self.reference,)


def _register_pickled(registry: Registry[T], items: Mapping[str, bytes | str]) -> None:
    """Register those that this process lacks. One that cannot be imported fails only if used."""
    for name in items.keys() - registry.registered.keys():
        item = items[name]
        if isinstance(item, str):
            registry.unavailable[name] = _not_importable(name, item)
            continue
        try:
            # Its module may register it on import.
            registry.registered.setdefault(name, pickle.loads(item))
        except Exception as error:  # importing the user's module may raise anything
            registry.unavailable[name] = _not_importable(name, f"{type(error).__name__}: {error}")


def _not_importable(name: str, cause: str) -> str:
    return (
        f"{name!r} is registered here, but mrc.train runs in a new process, which cannot "
        f"import it ({cause}). Define it at the top level of a module, and not "
        "in the main script, a notebook or a function."
    )
