"""Fine-tune a model over one or more seeds, or resume doing so."""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING

from mrc.commands import flags, foreign
from mrc.commands.console import show
from mrc.settings import Settings, values
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.files.read_once import forget_files
from preprocess.published import sample_notice

if TYPE_CHECKING:
    from mrc.training.job import Job

_OLD_FEATURE_FLAGS = ("train_dir", "dev_dir1", "dev_dir2")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_setting_flags(parser)
    flags.add_boolean(
        parser,
        "dry_run",
        help="try a few steps, write no run, and print the steps, time and memory that it needs",
    )
    foreign.add_flags(parser)


def add_setting_flags(parser: argparse.ArgumentParser) -> None:
    flags.add_task_flag(parser)
    parser.add_argument(
        "--config",
        type=flags.argument_type(values.path),
        metavar="PATH",
        help="a JSON file of settings, such as a run's or a sweep's best; flags override it",
    )
    for component in reversed(Settings.__bases__):
        flags.add_settings(parser, component)
    flags.add_boolean(parser, "float16", help="short for --precision float16")
    for name in _OLD_FEATURE_FLAGS:
        parser.add_argument(f"--{name}", help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    run_training(arguments)
    return 0


def run_training(arguments: argparse.Namespace) -> Path | None:
    """Train, and return the run folder. A dry run returns None."""
    started = time.perf_counter()
    job = _prepare(arguments)
    forget_files()  # frees the parsed examples

    from mrc.training.dry_run import forecast
    from mrc.training.trainer import train

    settings, cluster = job.settings, job.cluster
    run_folder = None
    if arguments.dry_run:
        show(str(forecast(job, time.perf_counter() - started)))
    else:
        run_folder = train(job).path
        if cluster.is_chief:
            _show_results(job, run_folder)
        show(f"Results and models: {run_folder}")
    if settings.sample:
        show(sample_notice(settings.task))
    cluster.warn_of_fallbacks()  # the first warning has long scrolled away
    return run_folder


def _prepare(arguments: argparse.Namespace) -> Job:
    foreign.translate(arguments)
    old_flags = [f"--{name}" for name in _OLD_FEATURE_FLAGS if getattr(arguments, name)]
    if old_flags:
        log.warning(f"{', '.join(old_flags)}: not needed, since features are cached by content")
    settings = _resolve(arguments, sample_allowed=not old_flags)
    if settings.sample:
        show(sample_notice(settings.task))

    from mrc.cluster import Cluster
    from mrc.training.job import prepare

    cluster = Cluster(settings)  # before slow work, while the others wait
    defaults = cluster.from_chief(lambda: settings.defaults)
    if defaults != settings.defaults:  # another host may not see the run folder
        arguments.defaults = defaults
        settings = _resolve(arguments, sample_allowed=not old_flags)
    return prepare(settings, cluster)


def _resolve(arguments: argparse.Namespace, sample_allowed: bool) -> Settings:
    from mrc import resolve

    given = flags.training_flags(arguments)
    settings = resolve.for_training(
        arguments.task, given, arguments.config, sample_allowed=sample_allowed
    )
    if arguments.dry_run and not settings.train_file:
        raise UserError("--dry_run tries steps of training, so it needs a --train_file")
    return settings


def _show_results(job: Job, run: Path) -> None:
    from mrc.experiments.report import write_report
    from mrc.experiments.report.mistakes_files import write_fold_mistakes
    from mrc.experiments.seed_table import closing_table
    from mrc.tasks.protocols import Reviewable

    try:
        show(closing_table(run))
        show(f"Report: {write_report(run)}")
        if job.folds and isinstance(job.task, Reviewable):
            for path in write_fold_mistakes(run, job.task, job.examples):
                show(f"Labels to check: {path}")
    except (UserError, OSError) as error:  # the training itself has succeeded
        log.warning(f"the report could not be written: {error}")
