"""Score a file of predictions as the official scripts do."""

from __future__ import annotations

import argparse
import json
from dataclasses import replace
from pathlib import Path

from mrc.commands import flags
from mrc.commands.console import show
from mrc.settings import AnswerSettings, DataSettings, Settings
from mrc.registry import task_for
from mrc.tasks.task_setting import task_meant_by
from preprocess.files.read_once import reading_once
from preprocess.published import find_published, no_files

_DATA_FLAGS = {"dev_file", "data_dir", "encoding", "text_columns", "label_column"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_task_flag(parser)
    parser.add_argument(
        "--predictions",
        required=True,
        type=Path,
        metavar="PATH",
        help="JSON, from id to prediction",
    )
    flags.add_settings(parser, DataSettings, only=_DATA_FLAGS)
    flags.add_settings(parser, AnswerSettings, only={"scorer", "unanswerable", "yes_no"})


def run(arguments: argparse.Namespace) -> int:
    from mrc.inputs import suited_to_data

    given = flags.given_settings(arguments)
    settings = Settings(task=arguments.task or task_meant_by(given), **given)
    if not settings.dev_file:
        published = find_published(settings.task, settings.data_dir)
        if "dev" not in published:
            raise no_files(settings.task, "dev", settings.data_dir)
        settings = replace(settings, dev_file=(str(published["dev"]),))
    with reading_once():
        settings = suited_to_data(settings, given)
        task = task_for(settings)
        show(json.dumps(task.score_file(arguments.predictions, settings)))
    return 0
