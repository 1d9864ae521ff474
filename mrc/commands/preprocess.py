"""Cut data into windows, check its labels, and dump the features."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from mrc import machine
from mrc.commands import flags
from mrc.commands.console import show
from mrc.runs.names import REPORT
from mrc.settings import AnswerSettings, DataSettings, ModelSettings, values
from mrc_base.files import atomic_files, write_json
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

    model = inputs.find_model_files(settings, weights=False) if settings.model else None
    tokenizer = inputs.open_tokenizer(settings, model)
    if model:
        inputs.open_config(settings, model, tokenizer)  # refuses windows that the model cannot take
    task, splits = inputs.load_splits(settings, tokenizer)
    if machine.launch().rank == 0:
        folder = Path(arguments.output_dir)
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
