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

    forms = (
        "a setting to search, where FORM is loguniform(LOW,HIGH), uniform(LOW,HIGH), "
        "int(LOW,HIGH[,STEP]) or choice(A,B,...)"
    )
    flag("space", str, None, forms, nargs="+", action="append", metavar="NAME=FORM")
    flag(
        "space_file",
        values.path,
        None,
        "a JSON file that maps settings to forms as in --space; a list of values means choice()",
    )
    flag(
        "sampler",
        values.one_of("tpe", "random", "grid"),
        "tpe",
        "the search method: tpe, random or grid",
    )
    flag("search_seed", values.seed, 0, "the random seed of the search")
    flag("metric", str, None, "the dev score to maximise (default: the sum of the task's)")
    flag(
        "trials",
        values.count,
        None,
        "the total number of trials, earlier ones included (default: 20, or all of a grid)",
    )
    flag("time_budget", _seconds, None, "stop after this much time, such as 90s, 30m, 8h or 2d")
    flag(
        "pruner",
        values.one_of("asha", "none"),
        "asha",
        "asha stops weak trials early, and none lets every trial finish",
    )
    flag(
        "grace_period",
        values.count,
        1,
        "the number of evaluations before a trial can be stopped early",
    )
    flag(
        "reduction_factor",
        _factor,
        3,
        "asha continues one in this many trials at each round of comparison",
    )
    flag("parallel", values.count, 1, "the number of trials to run at once")
    flag("np", values.count, 1, "the number of Horovod workers for each trial")
    flag(
        "storage",
        str,
        None,
        "the database of trials, such as postgresql://... (default: SQLite, in the folder)",
        metavar="URL",
    )
    flag("study_name", str, "sweep", "the name of this search in the database")
    flag(
        "retrain_best",
        values.boolean,
        False,
        "after the search, train with the best settings on all seeds",
    )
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
