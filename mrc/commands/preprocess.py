"""Cut data into windows, check its labels, and dump the features."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from mrc import machine
from mrc.commands import flags
from mrc.commands.console import show
from mrc.runs.names import REPORT
from mrc.settings import AnswerSettings, DataSettings, ModelSettings, Settings, values
from mrc_base.errors import UserError
from mrc_base.files import atomic_files, write_json
from mrc_base.log import log
from preprocess.published import no_files, sample_notice


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_task_flag(parser)
    parser.add_argument(
        "--output_dir",
        required=True,
        type=flags.argument_type(values.path),
        metavar="PATH",
        help="where train.*, dev.*, test.* and report.json go",
    )
    parser.add_argument("--dump_format", choices=["npy", "jsonl", "tfrecord"], default="npy")
    flags.add_settings(parser, DataSettings)
    flags.add_settings(parser, AnswerSettings)
    flags.add_settings(parser, ModelSettings, only={"model", "vocab_file", "vocab_size"})


def run(arguments: argparse.Namespace) -> int:
    from mrc import inputs

    given = flags.given_settings(arguments)
    settings = inputs.resolve(arguments.task, given)
    named = {name: given.get(name, ()) for name in ("train_file", "dev_file", "test_file")}
    if any(named.values()):  # then downloaded files do not fill the gaps
        settings = replace(settings, **named)
    elif not (settings.train_file or settings.dev_file):
        raise no_files(settings.task, "train", settings.data_dir)
    if settings.sample:
        show(sample_notice(settings.task))
    folder = Path(arguments.output_dir)
    _check_output_dir(folder, arguments.dump_format, settings)

    model = inputs.find_model_files(settings, weights=False) if settings.model else None
    tokenizer = inputs.open_tokenizer(settings, model)
    if model:
        inputs.open_config(settings, model, tokenizer)  # refuses windows that the model cannot take
    task, splits = inputs.load_splits(settings, tokenizer)
    if machine.launch().rank == 0:
        report = inputs.report_on(task, splits, settings)
        with atomic_files(folder, [REPORT]) as draft:
            written = [
                task.data.dump(store, draft, split, arguments.dump_format).name
                for split, store in splits.items()
            ]
            write_json(draft / REPORT, report)
        for name in [*written, REPORT]:
            show(str(folder / name))
    return 0


def _check_output_dir(folder: Path, dump_format: str, settings: Settings) -> None:
    files = {"train": settings.train_file, "dev": settings.dev_file, "test": settings.test_file}
    read = {Path(path).resolve() for paths in files.values() for path in paths}
    dumps = {folder / f"{split}.{dump_format}": bool(paths) for split, paths in files.items()}
    for path, written in {**dumps, folder / REPORT: True}.items():
        if written and path.resolve() in read:
            raise UserError(f"{path}: is one of the data files. Choose another --output_dir.")
        # It may be the user's own file, so it is not removed.
        if not written and path.exists() and path.resolve() not in read:
            log.warning(f"{path}: is left as it was, and does not belong with the new {REPORT}")
