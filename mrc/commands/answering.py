"""What `predict`, `serve` and `shrink` share: the flags for models, documents and the device."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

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

_OVERRIDES = {  # without train's defaults, since the model has its own
    name: setting._replace(default=() if setting.many else None, on_default="")
    for name, setting in {"task": TASK, **SAVED}.items()
    if not setting.fixed_by_training
}


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        dest="models",
        nargs="+",
        type=flags.argument_type(values.path),
        metavar="PATH",
        help="a model folder, hub name or ONNX export; several models, or the seeds of a run "
        "folder, form an ensemble. With --documents, the default is a model for their "
        "language",
    )


def add_setting_flags(parser: argparse.ArgumentParser) -> None:
    overrides = parser.add_argument_group("overrides of the model's own settings")
    for name, setting in _OVERRIDES.items():
        flags.add_flag(overrides, name, setting)
    flags.add_settings(parser, DataSettings, only={"encoding"})
    flags.add_settings(parser, RunSettings, only={"device", "gpu_ids", "threads"})
    flags.add_settings(parser, PrecisionSettings, only={"deterministic"})


def add_document_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("answering from documents")
    group.add_argument(
        "--documents",
        nargs="+",
        type=flags.argument_type(values.path),
        metavar="PATH",
        help="the folders or files to search: PDF, Word, HTML, Markdown, text, or data files "
        "with passages",
    )
    group.add_argument(
        "--pieces",
        type=flags.argument_type(values.count),
        metavar="N",
        help="the number of chunks of the documents to read for each question (default: 1 or 2 "
        "with a reranker, otherwise 5)",
    )
    group.add_argument(
        "--reranker",
        type=flags.argument_type(values.path),
        metavar="PATH",
        help="the folder or hub name of a cross-encoder that reranks the chunks found, or none "
        "(default: one for English text)",
    )
    index = DECLARED["cache_dir"]._replace(
        help="the folder in which the documents' index is cached"
    )
    flags.add_flag(group, "cache_dir", index, default=argparse.SUPPRESS)


def process_settings(arguments: argparse.Namespace) -> Settings:
    """Resolve the settings that belong to this process and not to a model, such as the device."""
    from mrc import resolve

    given = flags.given_settings(arguments)
    return resolve.for_process({name: given[name] for name in given if name not in _OVERRIDES})


def model_overrides(arguments: argparse.Namespace) -> dict[str, object]:
    return {name: getattr(arguments, name) for name in _OVERRIDES}


def open_models_and_documents(
    arguments: argparse.Namespace,
) -> tuple[Ensemble, Cluster | None, Documents | None]:
    """Open what the flags name. A lone process with only ONNX exports needs no TensorFlow."""
    if not arguments.documents:
        if not arguments.models:
            raise UserError("--model is required, unless --documents is given")
        for flag in ("pieces", "reranker"):
            if getattr(arguments, flag):
                raise UserError(f"--{flag} is for searching documents, so it needs --documents")

    from mrc.inference.documents.defaults import add_reranker, open_default_reader
    from mrc.inference.model import Ensemble

    process = process_settings(arguments)
    # Ranks join before any slow work, while the others wait.
    cluster = _cluster(process) if machine.launch().copies > 1 else None
    overrides = {**model_overrides(arguments), "threads": process.threads}
    named = Ensemble.open(arguments.models, overrides) if arguments.models else None
    documents = _open_documents(arguments, named, process) if arguments.documents else None
    ensemble = named or open_default_reader(cast("Documents", documents), overrides)
    if ensemble.needs_device(process):
        cluster = cluster or _cluster(process)
    if documents:
        threads, gpu = (cluster.threads, cluster.gpu) if cluster else (process.threads, None)
        may_abstain = overrides["unanswerable"] is not False
        add_reranker(documents, ensemble, arguments.reranker, may_abstain, threads, gpu)
    return ensemble, cluster, documents


def _open_documents(
    arguments: argparse.Namespace, ensemble: Ensemble | None, process: Settings
) -> Documents:
    from mrc.inference.documents.index import Documents
    from mrc.tasks.reading.task import ReadingTask

    if ensemble and not isinstance(ensemble.task, ReadingTask):
        raise UserError(
            f"{ensemble.name} is for --task {ensemble.task.name}, and --documents needs "
            "a model that answers questions"
        )
    return Documents(arguments.documents, arguments.pieces, process.encoding, process.cache_dir)


def servable(ensemble: Ensemble) -> Servable:
    """Return the models' task, or raise if it cannot answer a single input."""
    from mrc.tasks.protocols import Servable

    if not isinstance(ensemble.task, Servable):
        raise UserError(
            f"{ensemble.name} is for --task {ensemble.task.name}, which predicts only for files. "
            "Use `run-mrc predict` with --input and --output_dir."
        )
    return ensemble.task


def make_output_dir(folder: Path) -> None:
    """Make the folder first, so that one that cannot be written is found before the work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"{folder}: cannot be the --output_dir: {error.strerror}") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise UserError(f"{folder}: cannot be the --output_dir: it is read-only")


def _cluster(settings: Settings) -> Cluster:
    from mrc.cluster import Cluster

    return Cluster(settings)
