"""The command line: one module a verb, each with `add_arguments` and `run`."""

from __future__ import annotations

import difflib
import sys
from importlib import import_module
from typing import Sequence

from mrc import __version__, machine
from mrc.commands.console import exit_code_of, start_logging
from mrc.commands.flags import words_for
from mrc.commands.parser import Parser
from mrc_base.errors import UserError
from mrc_base.files import read_object

VERBS = (
    "train",
    "preprocess",
    "evaluate",
    "predict",
    "export",
    "report",
    "sweep",
    "compare",
    "download",
    "cache",
    "setup",
    "doctor",
)


def main(words: Sequence[str] | None = None) -> int:
    machine.prepare_for_tensorflow()
    start_logging()
    return exit_code_of(_dispatch, sys.argv[1:] if words is None else words)


def _dispatch(words: list[str]) -> int:
    if len(words) == 1 and words[0].endswith(".json"):  # run_qa.py takes its flags so, too
        words = words_for(read_object(words[0], example='{"learning_rate": 5e-5}'))
    named = bool(words) and not words[0].startswith("-")
    verb = words.pop(0) if named else "train"
    if verb not in VERBS:
        guesses = difflib.get_close_matches(verb, VERBS, n=1)
        hint = f"Did you mean {guesses[0]}?" if guesses else f"The verbs: {', '.join(VERBS)}."
        raise UserError(f"there is no verb {verb!r}. {hint}")

    summary = _summary(verb)
    if not named and {"-h", "--help"} & set(words):
        listing = "\n".join(f"  {each:12}{_summary(each)}" for each in VERBS)
        summary = (
            f"verbs (`run-mrc VERB --help` has their flags):\n{listing}\n\nThe default is train."
        )
    parser = Parser(f"run-mrc {verb if named else '[VERB]'}", summary)
    parser.add_argument("--version", action="version", version=f"run-mrc {__version__}")
    module = import_module(f"{__name__}.{verb}")
    module.add_arguments(parser)
    return module.run(parser.parse(words))


def _summary(verb: str) -> str:
    return str(import_module(f"{__name__}.{verb}").__doc__).splitlines()[0]
