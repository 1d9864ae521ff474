"""Show examples as the model sees them: windows, tokens, labels and repairs."""

from __future__ import annotations

import argparse
from itertools import islice

from mrc.commands import flags, train
from mrc.commands.console import show
from mrc.commands.preprocess import open_splits, settings_for_files
from mrc.settings import values
from mrc_base.errors import UserError
from preprocess.files.read_once import reading_once


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--id", nargs="+", dest="ids", metavar="ID", help="these, in any split")
    which.add_argument(
        "--first",
        type=flags.argument_type(values.count),
        default=3,
        metavar="N",
        help="so many of each split (default: 3)",
    )
    train.add_setting_flags(parser)


@reading_once()
def run(arguments: argparse.Namespace) -> int:
    from mrc.tasks.showing import showing_for

    task_name, given = train.task_and_given(arguments)
    given.pop("folds", None)  # each example is on both sides, in turn
    settings = settings_for_files(task_name, given)
    tokenizer, task, splits = open_splits(settings)
    wanted, found = set(arguments.ids or ()), set()
    for split, store in splits.items():
        showing = showing_for(task.name, split, store, tokenizer.vocabulary)
        examples = showing.examples(task.data, settings)
        chosen = (each for each in examples if not wanted or each.id in wanted)
        for seen in islice(chosen, len(wanted) or arguments.first):
            show("\n".join([*showing.lines(seen), ""]))
            found.add(seen.id)
    if wanted - found:
        raise UserError(
            f"{' and '.join(splits)}: no example in use has the id "
            f"{' or '.join(map(repr, sorted(wanted - found)))}. Without --id, the first are shown."
        )
    return 0
