"""What `predict` and `serve` share: the flags that choose models, documents and the device."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Sequence

from mrc import machine
from mrc.commands import flags
from mrc.settings import (
    DECLARED,
    SAVED,
    DataSettings,
    PrecisionSettings,
    RunSettings,
    Settings,
    values,
)
from mrc.registry import TASK
from mrc_base.errors import UserError

if TYPE_CHECKING:
    from mrc.cluster import Cluster
    from mrc.inference.documents import Documents
    from mrc.inference.trained import TrainedModel

_OVERRIDES = {  # without train's defaults, which do not hold here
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
        help="a model folder, hub name or ONNX export; several, or a run folder's seeds, vote",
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


def own_settings(arguments: argparse.Namespace) -> Settings:
    """Those of this process, as against those of its models."""
    given = flags.given_settings(arguments)
    return Settings(**{name: given[name] for name in given if name not in _OVERRIDES})


def models_and_cluster(arguments: argparse.Namespace) -> tuple[list[TrainedModel], Cluster | None]:
    """A lone process whose models are all ONNX exports needs no cluster, and so no TensorFlow."""
    from mrc.inference.ensemble import needs_a_device, open_models

    here = own_settings(arguments)
    # Ranks join before any slow work, while the others wait.
    cluster = _cluster(here) if machine.launch().copies > 1 else None
    overrides = {name: getattr(arguments, name) for name in _OVERRIDES}
    models = open_models(arguments.models, {**overrides, "threads": here.threads})
    if needs_a_device(models, here):
        return models, cluster or _cluster(here)
    return models, cluster


def open_documents(
    arguments: argparse.Namespace, models: Sequence[TrainedModel]
) -> Documents | None:
    if not arguments.documents:
        if arguments.pieces:
            raise UserError("--pieces is for the pieces of documents, so it needs --documents")
        return None

    from mrc.inference.documents import PIECES, Documents
    from mrc.tasks.reading.task import ReadingTask

    if not isinstance(models[0].task, ReadingTask):
        raise UserError(
            f"{models[0].files.name} is for --task {models[0].task.name}, and --documents needs "
            "a model that answers questions"
        )
    here = own_settings(arguments)
    return Documents(arguments.documents, arguments.pieces or PIECES, here.encoding, here.cache_dir)


def _cluster(settings: Settings) -> Cluster:
    from mrc.cluster import Cluster

    return Cluster(settings)
