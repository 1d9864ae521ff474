"""Write a run's report: one HTML page of scores, curves and mistakes."""

from __future__ import annotations

import argparse
from pathlib import Path

from mrc import machine
from mrc.commands import flags
from mrc.commands.console import show
from mrc.settings import values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    path = flags.argument_type(values.path)
    parser.usage = "%(prog)s RUN [flags]"
    parser.add_argument("run_folder", type=path, metavar="RUN", help="the run folder to report on")
    parser.add_argument(
        "--dev_file",
        nargs="+",
        default=(),
        type=path,
        metavar="PATH",
        help="the dev questions, if they have moved or changed since training",
    )


def run(arguments: argparse.Namespace) -> int:
    from mrc.experiments.report import write_report

    if machine.launch().rank == 0:
        show(str(write_report(Path(arguments.run_folder), arguments.dev_file)))
    return 0
