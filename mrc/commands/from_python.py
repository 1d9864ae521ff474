"""`mrc.train`: the `train` verb in a process of its own, which leaves the caller's as it was.

TensorFlow keeps its devices, threads and memory for as long as a process lives.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mrc import machine
from mrc.commands import console, parser_for
from mrc.commands import train as verb
from mrc.commands.flags import words_for
from mrc.commands.import_errors import diagnosing_tensorflow
from mrc.experiments.sweep.processes import TetheredProcess
from mrc.huge_pages import with_huge_pages
from mrc.runs.names import RESULTS
from mrc.runs.run_folder import RunFolder
from mrc_base.errors import UserError
from mrc_base.files import read_object, write_json

_CHILD = f"from {__name__} import _in_child; sys.exit(_in_child(*sys.argv[1:]))"


@dataclass(frozen=True)
class TrainingResult:
    results: dict[str, Any]  # what results.json holds
    best_model: Path | None  # None with folds, or with save_best=False
    folder: Path


def train(**settings: Any) -> TrainingResult:
    """Fine-tune a model, or resume doing so. `settings` are named as the flags of `train` are."""
    words = words_for(settings)
    if parser_for("train").parse(words).dry_run:
        raise UserError("dry_run gives no results to return: use `run-mrc train --dry_run`")
    with tempfile.TemporaryDirectory() as scratch:
        note = Path(scratch, "outcome.json")
        code = _run_aloud([*machine.python_running(_CHILD), str(note), *words])
        outcome = read_object(note) if note.exists() else {}
    cause = outcome.get("cause", "its process was killed or stopped")
    if code == console.EXIT_CODE_OF_MISTAKES:
        raise UserError(cause)
    if code:
        raise RuntimeError(f"training ended with exit code {code}: {cause}")
    folder = RunFolder(Path(outcome["folder"]))
    try:
        best_model: Path | None = folder.best_model()
    except UserError:
        best_model = None
    return TrainingResult(read_object(folder.path / RESULTS), best_model, folder.path)


def _run_aloud(command: list[str]) -> int:
    """What it says goes through `sys.stderr`, since a notebook shows nothing else."""
    reading, writing = os.pipe()
    with open(reading, encoding="utf-8", errors="replace") as said:
        with open(writing, "wb") as pipe:
            environment = {**with_huge_pages(os.environ), "PYTHONIOENCODING": "utf-8"}
            child = TetheredProcess(command, stdout=pipe, stderr=subprocess.STDOUT, env=environment)
        try:
            for line in said:
                print(line, end="", file=sys.stderr, flush=True)
        except BaseException:  # Ctrl-C, above all: the child then saves a checkpoint
            child.stop()
            said.read()
            raise
        finally:
            code = child.wait()
    return code


def _in_child(note: str, *words: str) -> int:
    def command(words: list[str]) -> int:
        try:
            with diagnosing_tensorflow():
                folder = verb.carry_out(parser_for("train").parse(words))
        except Exception as error:
            write_json(note, {"cause": str(error)})
            raise
        write_json(note, {"folder": os.path.abspath(str(folder))})
        return 0

    return console.run_as_program(command, words)
