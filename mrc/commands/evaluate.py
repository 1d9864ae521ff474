"""Score a file of predictions as the official scripts do."""

from __future__ import annotations

import argparse
import json
from dataclasses import replace
from pathlib import Path

from mrc.commands import flags
from mrc.commands.console import show
from mrc.settings import DataSettings, Settings
from mrc.tasks import TASKS
from mrc_base.errors import UserError
from preprocess.published import find_published


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_task_flag(parser)
    parser.add_argument(
        "--predictions", required=True, type=Path, metavar="PATH", help="JSON, from id to answer"
    )
    flags.add_settings(parser, DataSettings, only={"dev_file", "data_dir", "encoding"})


def run(arguments: argparse.Namespace) -> int:
    settings = Settings(task=arguments.task, **flags.given_settings(arguments))
    if not settings.dev_file:
        published = find_published(settings.task, settings.data_dir)
        if "dev" not in published:
            raise UserError(f"give --dev_file: {settings.data_dir} has no {settings.task} dev file")
        settings = replace(settings, dev_file=(str(published["dev"]),))
    show(json.dumps(TASKS[settings.task].score_files(settings, arguments.predictions)))
    return 0
