"""Cut data into windows, check its labels, and dump the features."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping

from mrc import machine
from mrc.commands import flags
from mrc.commands.console import show
from mrc.runs.names import REPORT
from mrc.settings import AnswerSettings, DataSettings, ModelSettings, Settings, values
from mrc.tasks.task_setting import task_meant_by
from mrc_base.errors import UserError
from mrc_base.files import write_json
from mrc_base.log import log
from mrc_base.own_files import OwnFiles
from preprocess.files.read_once import reading_once
from preprocess.published import no_files, sample_notice

if TYPE_CHECKING:
    from mrc.tasks.task import Task
    from preprocess.windows.features import Features
    from tokenizations.tokenizer import Tokenizer

_TOKENIZER = "tokenizer"  # a folder beside the dumps


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_task_flag(parser)
    parser.add_argument(
        "--output_dir",
        required=True,
        type=flags.argument_type(values.path),
        metavar="PATH",
        help="where train.*, dev.*, test.*, tokenizer/ and report.json go",
    )
    parser.add_argument("--dump_format", choices=["npy", "jsonl", "tfrecord"], default="npy")
    flags.add_settings(parser, DataSettings)
    flags.add_settings(parser, AnswerSettings)
    flags.add_settings(parser, ModelSettings, only={"model", "vocab_file", "vocab_size"})


@reading_once()
def run(arguments: argparse.Namespace) -> int:
    from mrc import inputs
    from preprocess.windows.dumps import write_tokenizer

    given, folder = flags.given_settings(arguments), Path(arguments.output_dir)
    if given.get("folds"):
        raise UserError("a dump has one split of the data: give --dev_share in place of --folds")
    task_name = arguments.task or task_meant_by(given)
    names_files = given.keys() & {"train_file", "dev_file", "test_file"}
    if names_files:  # before they are read to choose the settings
        _check_output_dir(folder, arguments.dump_format, Settings(task=task_name, **given))
    settings = settings_for_files(task_name, given)
    if not names_files:
        _check_output_dir(folder, arguments.dump_format, settings)
    tokenizer, task, splits = open_splits(settings)
    if machine.launch().rank == 0:
        report = inputs.report_on(task, splits, settings)
        with OwnFiles(folder).replacing([REPORT]) as draft:
            written = [
                task.data.dump(store, draft, split, arguments.dump_format).name
                for split, store in splits.items()
            ]
            used = replace(settings, do_lower_case=tokenizer.do_lower_case)
            write_tokenizer(draft / _TOKENIZER, tokenizer, used.saved_with_model())
            write_json(draft / REPORT, report)
        for name in [*written, _TOKENIZER, REPORT]:
            show(str(folder / name))
    return 0


def settings_for_files(task: str, given: Mapping[str, Any]) -> Settings:
    """If any data file is named, downloaded ones do not fill the gaps."""
    from mrc import inputs

    settings = inputs.resolve(task, given)
    named = {name: given.get(name, ()) for name in ("train_file", "dev_file", "test_file")}
    if any(named.values()):
        settings = replace(settings, **named)
    elif not (settings.train_file or settings.dev_file):
        raise no_files(settings.task, "train", settings.data_dir)
    if settings.sample:
        show(sample_notice(settings.task))
    return settings


def open_splits(settings: Settings) -> tuple[Tokenizer, Task, dict[str, Features]]:
    """Without the model's weights."""
    from mrc import inputs

    model = inputs.find_model_files(settings, weights=False) if settings.model else None
    if not (model or settings.vocab_file):
        raise UserError("give --model or --vocab_file")
    tokenizer = inputs.open_tokenizer(settings, model)
    if model:
        inputs.open_config(settings, model, tokenizer)  # refuses windows that the model cannot take
    return (tokenizer, *inputs.load_splits(settings, tokenizer))


def _check_output_dir(folder: Path, dump_format: str, settings: Settings) -> None:
    from mrc.registry import load_task
    from mrc.tasks.data import files_of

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
        beside = load_task(settings.task).data.beside_dumps
        OwnFiles(folder).check([*names, *beside, _TOKENIZER, REPORT])
