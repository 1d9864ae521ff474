"""Predict for files of examples, or for a single one, with trained models."""

from __future__ import annotations

import argparse
import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Sequence

from mrc import machine
from mrc.commands import flags
from mrc.commands.console import show
from mrc.runs.names import METRICS, PREDICTION_FILES, SETTINGS
from mrc.settings import SAVED, DataSettings, PrecisionSettings, RunSettings, Settings, values
from mrc.tasks.task_setting import TASK
from mrc_base.errors import UserError
from mrc_base.log import log

if TYPE_CHECKING:
    from mrc.cluster import Cluster
    from mrc.inference.trained import TrainedModel

_OVERRIDES = {  # without train's defaults, which do not hold here
    name: setting._replace(default=() if setting.many else None, on_default="")
    for name, setting in {"task": TASK, **SAVED}.items()
    if not setting.fixed_by_training
}
_FOR_FILES = ("input", "output_dir")
_WAYS = (_FOR_FILES, ("question", "context"), ("text",))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    path = flags.argument_type(values.path)
    parser.add_argument(
        "--model",
        dest="models",
        required=True,
        nargs="+",
        type=path,
        metavar="PATH",
        help="a model folder, hub name or ONNX export; several, or a run folder's seeds, vote",
    )
    files = parser.add_argument_group("for files")
    files.add_argument("--input", nargs="+", type=path, metavar="PATH", help="in any layout")
    files.add_argument("--output_dir", type=path, metavar="PATH", help="for predictions.json")
    files.add_argument(
        "--top_k",
        type=flags.argument_type(values.count),
        metavar="N",
        help="keep only the first N of each list in nbest.json",
    )
    single = parser.add_argument_group("for one example")
    single.add_argument("--question", metavar="TEXT", help="for a reading task")
    single.add_argument("--context", nargs="+", metavar="TEXT", help="one passage or several")
    single.add_argument("--text", nargs="+", metavar="TEXT", help="for other tasks; or a pair")
    overrides = parser.add_argument_group("in place of the model's own settings")
    for name, setting in _OVERRIDES.items():
        flags.add_flag(overrides, name, setting)
    flags.add_settings(parser, DataSettings, only={"encoding"})
    flags.add_settings(parser, RunSettings, only={"device", "gpu_ids", "threads"})
    flags.add_settings(parser, PrecisionSettings, only={"deterministic"})


def run(arguments: argparse.Namespace) -> int:
    given = {name: getattr(arguments, name) for way in _WAYS for name in way}
    given = {name: value for name, value in given.items() if value is not None}
    if set(given) not in map(set, _WAYS):
        raise UserError(f"give either {', or '.join(map(_spelled, _WAYS))}")
    if arguments.top_k and not arguments.input:
        raise UserError("--top_k is for the lists in nbest.json, so it needs --input")

    from mrc.inference.ensemble import open_models

    overrides = {name: vars(arguments).pop(name) for name in _OVERRIDES}
    here = Settings(**flags.given_settings(arguments))
    # Ranks join before any slow work, while the others wait. Alone, ONNX needs no TensorFlow.
    cluster = _cluster(here) if machine.launch().copies > 1 else None
    models = open_models(arguments.models, {**overrides, "threads": here.threads})
    task = models[0].task
    if set(given) not in (set(_FOR_FILES), set(task.typed_flags)):
        raise UserError(
            f"{models[0].files.name} is for --task {task.name}: give {_spelled(task.typed_flags)}"
        )
    if not all(model.onnx_file for model in models):
        cluster = cluster or _cluster(here)
    elif here.gpu_ids or here.device == "gpu":
        flag = "--gpu_ids" if here.gpu_ids else "--device gpu"
        raise UserError(f"{flag}: an ONNX export runs on the CPU")

    if arguments.input:
        _answer_files(models, arguments, here.encoding, cluster)
    else:
        _answer_one(models, given, cluster)
    return 0


def _spelled(names: Sequence[str]) -> str:
    return " and ".join(f"--{name}" for name in names)


def _cluster(settings: Settings) -> Cluster:
    from mrc.cluster import Cluster

    return Cluster(settings)


def _answer_one(
    models: Sequence[TrainedModel], typed: dict[str, Any], cluster: Cluster | None
) -> None:
    from mrc.inference.loaded import LoadedModel

    voters = [LoadedModel(model, cluster).voter for model in models]
    answer = models[0].task.answer_typed(typed, voters)
    show(json.dumps(answer, ensure_ascii=str(sys.stdout.encoding).lower() != "utf-8"))


def _answer_files(
    models: Sequence[TrainedModel],
    arguments: argparse.Namespace,
    encoding: str | None,
    cluster: Cluster | None,
) -> None:
    from mrc.inference.bulk import predict_into

    paths, folder = arguments.input, Path(arguments.output_dir)
    task, settings = models[0].task, replace(models[0].settings, encoding=encoding)
    examples = task.data.examples_in(paths, settings)
    if machine.launch().rank == 0:
        _make_output_dir(folder, paths)
    log.info(f"Answering {len(examples):,} {task.noun}(s) with {len(models)} model(s)")
    written = predict_into(folder, models, examples, arguments.top_k, cluster)
    if written is None:
        return
    for path in written.paths:
        show(str(path))
    scores = task.score(examples, written.predictions)
    if scores:
        task.warn_of_misfit("input", examples, written.predictions)
        shown = ", ".join(f"{name.upper()} {scores[name]:.2f}" for name in task.metrics)
        log.info(f"{shown} by the {task.scorer or task.name} scorer")


def _make_output_dir(folder: Path, inputs: list[str]) -> None:
    """Find out now, and not after the work, that the answers cannot be kept."""
    if (folder / METRICS).is_file() and (folder.resolve().parent / SETTINGS).is_file():
        raise UserError(
            f"{folder}: is a seed's folder, whose dev predictions would be lost. "
            "Choose another --output_dir."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"{folder}: cannot be the --output_dir: {error.strerror}") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise UserError(f"{folder}: cannot be the --output_dir: it is read-only")
    for name in PREDICTION_FILES:
        if any(Path(path).resolve() == (folder / name).resolve() for path in inputs):
            raise UserError(f"{folder / name}: is an --input. Choose another --output_dir.")
        if (folder / name).is_dir():
            raise UserError(f"{folder / name}: is a folder. Choose another --output_dir.")
