"""List the feature cache, or prune it."""

from __future__ import annotations

import argparse
from pathlib import Path

from mrc.commands import flags
from mrc.commands.console import show
from mrc.settings import DataSettings, values
from mrc_base.files import name_files
from mrc_base.log import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_settings(parser, DataSettings, only={"cache_dir"})
    parser.add_argument(
        "--prune",
        type=flags.argument_type(values.amount),
        metavar="DAYS",
        help="remove the entries that have not been used for this many days; 0 removes all",
    )


def run(arguments: argparse.Namespace) -> int:
    from preprocess.windows.cache import default_cache_dir
    from preprocess.windows.upkeep import entries_in, prune

    folder = Path(flags.given_settings(arguments).get("cache_dir") or default_cache_dir())
    if arguments.prune is not None:
        removed = prune(folder, arguments.prune)
        log.info(f"Removed {len(removed):,} entries, {_megabytes(sum(e.size for e in removed))}")
    entries = entries_in(folder)
    for entry in entries:
        files = name_files(entry.files) or "(unfinished)"
        show(f"{_megabytes(entry.size):>12}  used {entry.idle_days:5.1f} days ago  {files}")
    show(f"{len(entries):,} entries, {_megabytes(sum(e.size for e in entries))}, in {folder}")
    return 0


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
