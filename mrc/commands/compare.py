"""Compare runs with the first: mean scores, the settings that differ, and 95% intervals."""

from __future__ import annotations

import argparse
from pathlib import Path

from mrc import machine
from mrc.commands import flags
from mrc.commands.console import show
from mrc.settings import Setting, values
from mrc_base.log import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    path = flags.argument_type(values.path)
    parser.usage = "%(prog)s RUN_A RUN_B [RUN ...] [flags]"
    parser.add_argument("baseline", type=path, metavar="RUN_A", help="the baseline's run folder")
    parser.add_argument("others", nargs="+", type=path, metavar="RUN_B", help="other run folders")
    formats = values.one_of("text", "markdown", "csv", "json")
    flags.add_flag(parser, "format", Setting("text", formats, "text, markdown, csv or json"))
    for split in ("dev", "test"):
        moved = Setting((), values.path, f"the {split} data, if it has moved since training")
        flags.add_flag(parser, f"{split}_file", moved)


def run(arguments: argparse.Namespace) -> int:
    from mrc.experiments.compare import compare
    from mrc.experiments.compare.formats import WRITERS

    if machine.launch().rank == 0:
        folders = [Path(name) for name in (arguments.baseline, *arguments.others)]
        comparison = compare(folders, {"dev": arguments.dev_file, "test": arguments.test_file})
        show(WRITERS[arguments.format](comparison))
        if arguments.format == "csv":
            for note in comparison.notes:
                log.warning(note)
    return 0
