"""Predict for files of examples, or for a single one, with trained models."""

from __future__ import annotations

import argparse
import json
import os
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Mapping, Sequence

from mrc import machine
from mrc.commands import answering, flags
from mrc.commands.console import show
from mrc.runs.files import MISTAKES_FILES, PREDICTION_FILES, SETTINGS
from mrc.settings import values
from mrc_base.errors import UserError
from mrc_base.log import log
from mrc_base.own_files import OwnFiles

if TYPE_CHECKING:
    from mrc.cluster import Cluster
    from mrc.inference.documents.index import Documents
    from mrc.inference.model import Ensemble

_FOR_FILES = ("input", "output_dir")
_WITH_DOCUMENTS = ((*_FOR_FILES, "documents"), ("question", "documents"))
_WITH_OPTIONS = (("question", "options"), ("question", "context", "options"))
_WAYS = (_FOR_FILES, ("question", "context"), ("text",), *_WITH_DOCUMENTS, *_WITH_OPTIONS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    path = flags.argument_type(values.path)
    answering.add_model_flag(parser)
    files = parser.add_argument_group("for files")
    files.add_argument(
        "--input",
        nargs="+",
        type=path,
        metavar="PATH",
        help="the files of examples to predict for; their format is detected",
    )
    files.add_argument(
        "--output_dir",
        type=path,
        metavar="PATH",
        help="the folder to write predictions.json and nbest.json to",
    )
    files.add_argument(
        "--top_k",
        type=flags.argument_type(values.count),
        metavar="N",
        help="keep only the first N of each list in nbest.json",
    )
    flags.add_boolean(
        files,
        "overlap",
        help="false leaves out of nbest.json each answer that overlaps a better one",
    )
    single = parser.add_argument_group("for one example")
    single.add_argument("--question", metavar="TEXT", help="the question to answer")
    single.add_argument(
        "--context", nargs="+", metavar="TEXT", help="the passage, or passages, to answer from"
    )
    single.add_argument(
        "--options", nargs="+", metavar="TEXT", help="the options of a multiple-choice question"
    )
    single.add_argument(
        "--text",
        nargs="+",
        metavar="TEXT",
        help="the text, or pair of texts, for a task without questions",
    )
    answering.add_document_flags(parser)
    answering.add_setting_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    given = {name: getattr(arguments, name) for way in _WAYS for name in way}
    given = {name: value for name, value in given.items() if value is not None}
    if set(given) not in map(set, _WAYS):
        raise UserError(f"give either {', or '.join(map(_spelled, _WAYS))}")
    for name in ("top_k", "overlap"):
        if getattr(arguments, name) is not None and not arguments.input:
            raise UserError(f"--{name} is for the lists in nbest.json, so it needs --input")
    _refuse_file_names(arguments)
    if arguments.input and machine.launch().rank == 0:
        _refuse_to_lose_files(Path(arguments.output_dir), arguments.input)

    ensemble, cluster, documents = answering.open_models_and_documents(arguments)
    if not (arguments.input or arguments.documents):
        task = answering.servable(ensemble)
        wanted = task.input_flags
        if set(given) - set(task.optional_flags) != set(wanted):
            raise UserError(
                f"{ensemble.name} is for --task {ensemble.task.name}: give {_spelled(wanted)}"
            )
    if arguments.overlap is False:
        ensemble = _without_overlap(ensemble)
    if arguments.input:
        _predict_files(ensemble, arguments, documents, cluster)
    else:
        _predict_one(ensemble.load(cluster), given, documents)
    return 0


def _spelled(names: Sequence[str]) -> str:
    return " and ".join(f"--{name}" for name in names)


def _refuse_file_names(arguments: argparse.Namespace) -> None:
    for flag, texts, advice in [
        ("context", arguments.context, "To answer from files, give --documents in its place"),
        ("question", [arguments.question], "To answer a file of questions, give --input"),
        ("text", arguments.text, "To predict for a file, give --input"),
    ]:
        for text in filter(None, texts or ()):
            path = os.path.expanduser(text)
            is_folder = os.path.isdir(path)
            # A lone word may be a text to label, though a folder has its name. It is no passage.
            is_word = is_folder and flag != "context" and os.sep not in text.lstrip(os.sep)
            if os.path.exists(path) and not is_word:
                raise UserError(
                    f"--{flag} takes the text itself, and {text!r} is the name of a "
                    f"{'folder' if is_folder else 'file'}. {advice}. "
                    "If the name is your text, add a space after it."
                )


def _without_overlap(ensemble: Ensemble) -> Ensemble:
    from mrc.tasks.reading.task import ReadingTask

    models = []
    for model in ensemble.models:
        if not isinstance(model.task, ReadingTask):
            raise UserError(
                f"{ensemble.name} is for --task {model.task.name}, and --overlap is for "
                "a model that answers questions"
            )
        models.append(replace(model, task=replace(model.task, overlap=False)))
    return replace(ensemble, models=models)


def _predict_one(
    ensemble: Ensemble, given: Mapping[str, str | list[str]], documents: Documents | None
) -> None:
    from mrc.inference.reader import Reader

    inputs = {flag: [text] if isinstance(text, str) else text for flag, text in given.items()}
    reply: Mapping[str, object]
    if documents:
        reply = asdict(Reader(ensemble, documents).answer(inputs["question"][0])[0])
    else:
        task = answering.servable(ensemble)
        examples = task.parse_input(inputs)
        reply = task.reply(examples, ensemble.run(examples))
    show(json.dumps(reply, ensure_ascii=str(sys.stdout.encoding).lower() != "utf-8"))


def _predict_files(
    ensemble: Ensemble,
    arguments: argparse.Namespace,
    documents: Documents | None,
    cluster: Cluster | None,
) -> None:
    from mrc import resolve
    from mrc.experiments.report.mistakes_files import write_mistakes
    from mrc.inference.documents.task import describe_recall, over_documents, retrieve
    from mrc.inference.predict import predict_into
    from mrc.tasks.protocols import Reviewable, checks_of
    from mrc.tasks.scoring import score_examples

    paths, folder, task = arguments.input, Path(arguments.output_dir), ensemble.task
    ensemble = over_documents(ensemble) if documents else ensemble
    encoding = answering.process_settings(arguments).encoding
    settings = resolve.with_overrides(ensemble.models[0].settings, {"encoding": encoding})
    examples = ensemble.task.read(paths, settings)
    if machine.launch().rank == 0:
        answering.make_output_dir(folder)
    log.info(f"Answering {len(examples):,} {task.noun}(s) with {len(ensemble.models)} model(s)")

    def review(draft: Path, parts: Sequence[Path]) -> None:
        write_mistakes(draft, task, examples, parts, ", ".join(Path(path).name for path in paths))

    retrieved = retrieve(examples, documents, cluster) if documents else []
    reviewed = isinstance(task, Reviewable) and not documents and bool(task.labelled(examples))
    reviewer = review if reviewed else None
    written = predict_into(
        folder, ensemble, retrieved or examples, arguments.top_k, cluster, reviewer
    )
    if written is None:
        return
    for path in written.paths:
        show(str(path))
    scores = score_examples(task, examples, written.predictions)
    if scores:
        checks_of(task).warn_of_mismatch("input", examples, written.predictions)
        shown = ", ".join(f"{name.upper()} {scores[name]:.2f}" for name in task.metrics)
        log.info(f"{shown} by the {task.scorer or task.name} scorer")
    if documents:
        for line in describe_recall(examples, [each.hits for each in retrieved], documents.top_k):
            log.info(line)


def _refuse_to_lose_files(folder: Path, inputs: Sequence[str]) -> None:
    from mrc.runs.folders import SeedFolder

    in_a_run = any((each / SETTINGS).is_file() for each in list(folder.resolve().parents)[:2])
    if in_a_run and SeedFolder(folder).has_work():
        raise UserError(
            f"{folder}: is a seed's folder, whose dev predictions would be lost. "
            "Choose another --output_dir."
        )
    names = (*PREDICTION_FILES, *MISTAKES_FILES)
    for name in names:
        if any(os.path.realpath(path) == os.path.realpath(folder / name) for path in inputs):
            raise UserError(f"{folder / name}: is an --input. Choose another --output_dir.")
        if (folder / name).is_dir():
            raise UserError(f"{folder / name}: is a folder. Choose another --output_dir.")
    OwnFiles(folder).check(names)
