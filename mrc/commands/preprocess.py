"""Cut data into windows, check its labels, and dump the features."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mrc import machine
from mrc.commands import flags
from mrc.commands.console import show
from mrc.runs.files import REPORT
from mrc.settings import (
    AnswerSettings,
    DataSettings,
    ModelSettings,
    Settings,
    SettingValues,
    values,
)
from mrc_base.errors import UserError
from mrc_base.files import write_json
from mrc_base.log import log
from mrc_base.own_files import OwnFiles
from preprocess.published import sample_notice

if TYPE_CHECKING:
    from mrc.tasks.base import Task
    from preprocess.windows.features import Features
    from tokenizations.tokenizer import Tokenizer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_task_flag(parser)
    parser.add_argument(
        "--output_dir",
        required=True,
        type=flags.argument_type(values.path),
        metavar="PATH",
        help="the folder to write train.*, dev.*, test.*, tokenizer/ and report.json to",
    )
    parser.add_argument(
        "--dump_format",
        choices=["npy", "jsonl", "tfrecord"],
        default="npy",
        help="the file format of the features (default: npy)",
    )
    flags.add_settings(parser, DataSettings)
    flags.add_settings(parser, AnswerSettings)
    flags.add_settings(parser, ModelSettings, only={"model", "vocab_file", "vocab_size"})


def run(arguments: argparse.Namespace) -> int:
    from mrc import resolve
    from mrc.tasks.protocols import formats_of
    from mrc.tasks.splits import summarize_splits
    from preprocess.windows.dumps import TOKENIZER_FOLDER, write_tokenizer

    given, folder = flags.given_settings(arguments), Path(arguments.output_dir)
    if given.get("folds"):
        raise UserError("a dump has one split of the data: give --dev_share in place of --folds")
    task_name = arguments.task or resolve.task_meant_by(given)
    names_files = given.keys() & {"train_file", "dev_file", "test_file"}
    if names_files:  # before they are read to choose the settings
        as_given = resolve.for_process({**given, "task": task_name})
        _check_output_dir(folder, arguments.dump_format, as_given)
    settings = settings_for_files(task_name, given)
    if not names_files:
        _check_output_dir(folder, arguments.dump_format, settings)
    tokenizer, task, splits = open_splits(settings)
    if machine.launch().rank == 0:
        used = resolve.with_casing(resolve.with_answer_length(settings, splits), tokenizer)
        report = summarize_splits(task, splits, used)
        with OwnFiles(folder).replacing([REPORT]) as draft:
            written = [
                formats_of(task).dump(features, draft / f"{split}.{arguments.dump_format}").name
                for split, features in splits.items()
            ]
            write_tokenizer(draft / TOKENIZER_FOLDER, tokenizer, used.saved_with_model())
            write_json(draft / REPORT, report)
        for name in [*written, TOKENIZER_FOLDER, REPORT]:
            show(str(folder / name))
    return 0


def settings_for_files(task: str, given: SettingValues) -> Settings:
    """Resolve the settings, and tell the user if they stand for the sample."""
    from mrc import resolve

    settings = resolve.for_features(task, given)
    if settings.sample:
        show(sample_notice(settings.task))
    return settings


def open_splits(settings: Settings) -> tuple[Tokenizer, Task, dict[str, Features]]:
    """Load each split's features. The model's weights are not needed."""
    from mrc import pretrained
    from mrc.tasks.splits import load_splits

    model = pretrained.find_model_files(settings, weights=False) if settings.model else None
    if not (model or settings.vocab_file):
        raise UserError("give --model or --vocab_file")
    tokenizer = pretrained.open_tokenizer(settings, model)
    if model:
        pretrained.open_config(settings, model, tokenizer)  # refuses windows that are too long
    return (tokenizer, *load_splits(settings, tokenizer))


def _check_output_dir(folder: Path, dump_format: str, settings: Settings) -> None:
    from mrc.registry import load_task
    from mrc.tasks.protocols import formats_of
    from mrc.tasks.splits import files_of
    from preprocess.windows.dumps import TOKENIZER_FOLDER

    files = {split: files_of(settings, split) for split in ("train", "dev", "test")}
    read = {Path(path).resolve() for paths in files.values() for path in paths}
    dumps = {folder / f"{split}.{dump_format}": bool(paths) for split, paths in files.items()}
    for path, written in {**dumps, folder / REPORT: True}.items():
        if written and path.resolve() in read:
            raise UserError(f"{path}: is one of the data files. Choose another --output_dir.")
        if not written and path.exists() and path.resolve() not in read:
            log.warning(f"{path}: is left as it was, and does not belong with the new {REPORT}")
    if machine.launch().rank == 0:
        names = [path.name for path, written in dumps.items() if written]
        extra = formats_of(load_task(settings.task)).extra_dump_files
        OwnFiles(folder).check([*names, *extra, TOKENIZER_FOLDER, REPORT])
