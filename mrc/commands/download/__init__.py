"""Fetch a task's published data set to where `train` looks for it."""

from __future__ import annotations

import argparse

from mrc.commands.console import show
from mrc.commands.flags import add_flag
from mrc.registry import TASK
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.published import PUBLISHED, PUBLISHER, download_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "task", TASK)
    parser.add_argument(
        "--data_dir", default="data", help="the files go in DATA_DIR/TASK (default: data)"
    )
    parser.add_argument(
        "--mirror", default=PUBLISHER, metavar="URL", help=f"an address in place of {PUBLISHER}"
    )


def run(arguments: argparse.Namespace) -> int:
    from mrc.commands.download.fetching import fetch, is_there

    if arguments.task not in PUBLISHED:
        raise UserError(
            f"--task {arguments.task} has no published data: give `train` your own with "
            f"--train_file and --dev_file. These tasks have some: {', '.join(PUBLISHED)}."
        )
    if not arguments.mirror.lower().startswith(("https://", "http://")):
        raise UserError(f"--mirror {arguments.mirror}: must begin with https:// or http://")
    folder = download_folder(arguments.task, arguments.data_dir)
    files = {folder / file.name: file for file in PUBLISHED[arguments.task].values()}
    present = [target for target, file in files.items() if is_there(target, file.blob_hash)]
    for target, file in files.items():
        if target in present:
            log.info("%s is already there", target)
        else:
            fetch(f"{arguments.mirror.rstrip('/')}/{file.address}", target, file.blob_hash)
        show(str(target))
    return 0
