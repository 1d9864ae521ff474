"""Compare runs on the same data: mean scores, the settings that differ, and 95% intervals."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from mrc import machine
from mrc.commands import flags
from mrc.commands.console import show
from mrc.settings import Setting, values
from mrc_base.log import log

_FLAGS = {
    "format": Setting(
        "text",
        values.one_of("text", "markdown", "latex", "csv", "json"),
        "the output format: text, markdown, latex, csv or json",
    ),
    "table": Setting(
        "differences",
        values.one_of("differences", "means"),
        "differences compares each run with the first on its data set; means gives each "
        "model's mean score on each data set",
    ),
    "split": Setting(("dev", "test"), values.one_of("dev", "test"), "the splits to show"),
    "metric": Setting(
        (), str.lower, "the scores to show, by their names in results.json", on_default="the task's"
    ),
    "dev_file": Setting((), values.path, "the dev data, if it has moved since training"),
    "test_file": Setting((), values.path, "the test data, if it has moved since training"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    path = flags.argument_type(values.path)
    parser.usage = "%(prog)s [NAME=]RUN_A [NAME=]RUN_B ... [flags]"
    parser.add_argument("baseline", type=path, metavar="RUN_A", help="the baseline's run folder")
    parser.add_argument(
        "others",
        nargs="+",
        type=path,
        metavar="RUN_B",
        help="other run folders. Give a model's runs on several data sets the same NAME",
    )
    for name, setting in _FLAGS.items():
        flags.add_flag(parser, name, setting)


def run(arguments: argparse.Namespace) -> int:
    from mrc.experiments.compare import compare
    from mrc.experiments.compare.formats import written

    if machine.launch().rank == 0:
        comparison = compare(
            [_named(word) for word in (arguments.baseline, *arguments.others)],
            {split: getattr(arguments, f"{split}_file") for split in arguments.split},
            arguments.metric,
            with_differences=arguments.table == "differences",
        )
        show(written(comparison, arguments.format, arguments.table))
        if arguments.format in ("csv", "latex"):
            for note in comparison.notes:
                log.warning(note)
    return 0


def _named(word: str) -> tuple[str, Path]:
    """Split [NAME=]FOLDER. Both may hold "=", so take the longest folder that exists."""
    readings = [(str(Path(word)), word)] + [
        (word[:index], os.path.expanduser(word[index + 1 :]))
        for index in range(1, len(word) - 1)
        if word[index] == "="
    ]
    name, folder = next((each for each in readings if os.path.isdir(each[1])), readings[:2][-1])
    return name, Path(folder)
