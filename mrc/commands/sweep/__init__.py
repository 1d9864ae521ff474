"""Search for the best settings, stopping weak trials early, or resume doing so."""

from __future__ import annotations

import argparse

from mrc.commands import train
from mrc.commands.flags import add_flag
from mrc.settings import Setting, values

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("sweep")

    def flag(
        name: str, parse: values.Parser, default: object, help: str, **options: object
    ) -> None:
        add_flag(group, name, Setting(default, parse, help), **options)

    forms = "loguniform(LOW,HIGH), uniform(LOW,HIGH), int(LOW,HIGH[,STEP]) or choice(A,B,...)"
    flag("space", str, None, forms, nargs="+", action="append", metavar="NAME=FORM")
    flag("space_file", values.path, None, "a JSON object of names and forms; a list is a choice")
    flag("sampler", values.one_of("tpe", "random", "grid"), "tpe", "tpe, random or grid")
    flag("search_seed", values.seed, 0, "of the sampler")
    flag("metric", str, None, "the dev score to maximise (default: the sum of the task's)")
    flag("trials", values.count, None, "in the whole study (default: 20, or all of a grid)")
    flag("time_budget", _seconds, None, "stop after so long: 90s, 30m, 8h, 2d")
    flag("pruner", values.one_of("asha", "none"), "asha", "asha stops weak trials early; or none")
    flag("grace_period", values.count, 1, "evaluations before a trial can be stopped")
    flag("reduction_factor", _factor, 3, "one trial in so many passes each rung")
    flag("parallel", values.count, 1, "trials at once")
    flag("np", values.count, 1, "ranks of each trial, under horovodrun")
    flag("storage", str, None, "postgresql://... (default: SQLite, in the folder)", metavar="URL")
    flag("study_name", str, "sweep", "which of the database's studies")
    flag("retrain_best", values.boolean, False, "then train the best settings over all seeds")
    train.add_setting_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from mrc.commands.sweep.work import sweep  # which loads Optuna, and --help must not

    return sweep(arguments)


def _seconds(text: str) -> float:
    number, unit = (text[:-1], text[-1]) if text[-1:] in _SECONDS_IN else (text, "s")
    try:
        return values.positive(number) * _SECONDS_IN[unit]
    except ValueError:
        raise ValueError("expected a time such as 90s, 30m, 8h or 2d") from None


def _factor(text: str) -> int:
    if not text.isdigit() or int(text) < 2:
        raise ValueError("expected a whole number, 2 or more")
    return int(text)
