"""Score a file of predictions as the official scripts do."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from mrc.commands import flags
from mrc.commands.console import show
from mrc.registry import task_for
from mrc.settings import AnswerSettings, DataSettings

_DATA_FLAGS = {"dev_file", "data_dir", "encoding", "text_columns", "label_column"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_task_flag(parser)
    parser.add_argument(
        "--predictions",
        required=True,
        type=Path,
        metavar="PATH",
        help="a JSON file that maps each example's id to its prediction",
    )
    flags.add_settings(parser, DataSettings, only=_DATA_FLAGS)
    flags.add_settings(parser, AnswerSettings, only={"scorer", "unanswerable", "yes_no"})


def run(arguments: argparse.Namespace) -> int:
    from mrc import resolve
    from mrc.tasks.scoring import score_file

    settings = resolve.for_scoring(arguments.task, flags.given_settings(arguments))
    show(json.dumps(score_file(task_for(settings), arguments.predictions, settings)))
    return 0
