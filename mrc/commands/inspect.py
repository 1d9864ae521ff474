"""Show examples as the model sees them: windows, tokens, labels and repairs."""

from __future__ import annotations

import argparse
from itertools import islice
from typing import TYPE_CHECKING, Sequence

from mrc.commands import flags, train
from mrc.commands.console import show
from mrc.commands.preprocess import open_splits, settings_for_files
from mrc.settings import values
from mrc_base.errors import UserError

if TYPE_CHECKING:
    from mrc.tasks.base import Example


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--id",
        nargs="+",
        dest="ids",
        metavar="ID",
        help="show the examples with these ids, from any split",
    )
    which.add_argument(
        "--first",
        type=flags.argument_type(values.count),
        default=3,
        metavar="N",
        help="show the first N examples of each split (default: 3)",
    )
    train.add_setting_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from mrc import resolve
    from mrc.tasks.inspection import Inspector
    from mrc.tasks.protocols import Inspectable, SelfSupervised
    from mrc.tasks.splits import examples_of_split, files_of

    chosen = resolve.given_by_user(
        arguments.task, flags.training_flags(arguments), arguments.config
    )
    settings = settings_for_files(*chosen)
    tokenizer, task, splits = open_splits(settings)
    wanted, found = set(arguments.ids or ()), set()
    for split, features in splits.items():
        make_inspector = task.inspector if isinstance(task, Inspectable) else Inspector
        inspector = make_inspector(split, features, tokenizer.vocabulary)
        examples: Sequence[Example] = ()
        if not isinstance(task, SelfSupervised):
            files = files_of(settings, split)
            examples = examples_of_split(task, split, files, settings, features.left_out)
        shown = (x for x in inspector.with_windows(examples) if not wanted or x[0].id in wanted)
        for example, windows in islice(shown, len(wanted) or arguments.first):
            show("\n".join([*inspector.lines(example, windows), ""]))
            found.add(example.id)
    if wanted - found:
        raise UserError(
            f"{' and '.join(splits)}: no example in use has the id "
            f"{' or '.join(map(repr, sorted(wanted - found)))}. Without --id, the first are shown."
        )
    return 0
