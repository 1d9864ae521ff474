"""What `predict` and `serve` share: the flags that choose models, documents and the device."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from mrc import machine
from mrc.commands import flags
from mrc.registry import TASK
from mrc.settings import (
    DECLARED,
    SAVED,
    DataSettings,
    PrecisionSettings,
    RunSettings,
    Settings,
    values,
)
from mrc_base.errors import UserError

if TYPE_CHECKING:
    from mrc.cluster import Cluster
    from mrc.inference.documents.index import Documents
    from mrc.inference.model import Ensemble
    from mrc.tasks.protocols import Servable

_OVERRIDES = {  # without train's defaults, which do not hold process
    name: setting._replace(default=() if setting.many else None, on_default="")
    for name, setting in {"task": TASK, **SAVED}.items()
    if not setting.fixed_by_training
}


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        dest="models",
        required=True,
        nargs="+",
        type=flags.argument_type(values.path),
        metavar="PATH",
        help="a model folder, hub name or ONNX export; several, or a run folder, are an ensemble",
    )


def add_setting_flags(parser: argparse.ArgumentParser) -> None:
    overrides = parser.add_argument_group("in place of the model's own settings")
    for name, setting in _OVERRIDES.items():
        flags.add_flag(overrides, name, setting)
    flags.add_settings(parser, DataSettings, only={"encoding"})
    flags.add_settings(parser, RunSettings, only={"device", "gpu_ids", "threads"})
    flags.add_settings(parser, PrecisionSettings, only={"deterministic"})


def add_document_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("to find the passages in documents")
    group.add_argument(
        "--documents",
        nargs="+",
        type=flags.argument_type(values.path),
        metavar="PATH",
        help="folders or files: text, Markdown, or data files with passages",
    )
    group.add_argument(
        "--pieces",
        type=flags.argument_type(values.count),
        metavar="N",
        help="how many pieces of the documents are read for a question (default: 5)",
    )
    index = DECLARED["cache_dir"]._replace(help="where their index is kept")
    flags.add_flag(group, "cache_dir", index, default=argparse.SUPPRESS)


def process_settings(arguments: argparse.Namespace) -> Settings:
    """Resolve the settings that belong to this process and not to a model, such as the device."""
    from mrc import resolve

    given = flags.given_settings(arguments)
    return resolve.for_process({name: given[name] for name in given if name not in _OVERRIDES})


def open_ensemble(arguments: argparse.Namespace) -> tuple[Ensemble, Cluster | None]:
    """Open the models. A lone process with only ONNX exports needs no cluster or TensorFlow."""
    from mrc.inference.model import Ensemble

    process = process_settings(arguments)
    # Ranks join before any slow work, while the others wait.
    cluster = _cluster(process) if machine.launch().copies > 1 else None
    overrides = {name: getattr(arguments, name) for name in _OVERRIDES}
    ensemble = Ensemble.open(arguments.models, {**overrides, "threads": process.threads})
    if ensemble.needs_device(process):
        return ensemble, cluster or _cluster(process)
    return ensemble, cluster


def open_documents(arguments: argparse.Namespace, ensemble: Ensemble) -> Documents | None:
    if not arguments.documents:
        if arguments.pieces:
            raise UserError("--pieces is for the pieces of documents, so it needs --documents")
        return None

    from mrc.inference.documents.index import CHUNKS, Documents
    from mrc.tasks.reading.task import ReadingTask
    from preprocess.files.read_once import forget_files

    if not isinstance(ensemble.task, ReadingTask):
        raise UserError(
            f"{ensemble.name} is for --task {ensemble.task.name}, and --documents needs "
            "a model that answers questions"
        )
    process = process_settings(arguments)
    top_k = arguments.pieces or CHUNKS
    documents = Documents(arguments.documents, top_k, process.encoding, process.cache_dir)
    forget_files()  # the index has all that is needed of them
    return documents


def servable(ensemble: Ensemble) -> Servable:
    """Return the models' task, or raise if it cannot answer a single input."""
    from mrc.tasks.protocols import Servable

    if not isinstance(ensemble.task, Servable):
        raise UserError(
            f"{ensemble.name} is for --task {ensemble.task.name}, which predicts only for files. "
            "Use `run-mrc predict` with --input and --output_dir."
        )
    return ensemble.task


def _cluster(settings: Settings) -> Cluster:
    from mrc.cluster import Cluster

    return Cluster(settings)
