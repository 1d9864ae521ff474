"""The command line: one module a verb, each with `add_arguments` and `run`."""

from __future__ import annotations

import difflib
import sys
from importlib import import_module
from types import ModuleType
from typing import Sequence

from mrc_base import __version__
from mrc.commands.console import run_as_program
from mrc.commands.flags import words_for
from mrc.commands.import_errors import diagnosing_tensorflow
from mrc.commands.parser import Parser
from mrc.huge_pages import restart_with_huge_pages
from mrc_base.errors import UserError
from mrc_base.files import read_object

VERBS = (
    "train",
    "preprocess",
    "inspect",
    "evaluate",
    "predict",
    "serve",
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
    if words is None and "--help" not in sys.argv:
        restart_with_huge_pages()
    return run_as_program(_dispatch, sys.argv[1:] if words is None else words)


def parser_for(verb: str) -> Parser:
    parser = Parser(f"run-mrc {verb}", _summary(verb))
    parser.add_argument("--version", action="version", version=f"run-mrc {__version__}")
    _module_of(verb).add_arguments(parser)
    return parser


def _dispatch(words: list[str]) -> int:
    if len(words) == 1 and words[0].endswith(".json"):  # run_qa.py takes its flags so, too
        words = words_for(read_object(words[0], example='{"learning_rate": 5e-5}'))
    named = bool(words) and not words[0].startswith("-")
    verb = words.pop(0) if named else "train"
    if verb not in VERBS:
        guesses = difflib.get_close_matches(verb, VERBS, n=1)
        hint = f"Did you mean {guesses[0]}?" if guesses else f"The verbs: {', '.join(VERBS)}."
        raise UserError(f"there is no verb {verb!r}. {hint}")

    parser = parser_for(verb)
    if not named:
        parser.prog = "run-mrc [VERB]"
    if not named and {"-h", "--help"} & set(words):
        listing = "\n".join(f"  {each:12}{_summary(each)}" for each in VERBS)
        parser.description = (
            f"verbs (`run-mrc VERB --help` has their flags):\n{listing}\n\nThe default is train."
        )
    with diagnosing_tensorflow():
        return _module_of(verb).run(parser.parse(words))


def _module_of(verb: str) -> ModuleType:
    return import_module(f"{__name__}.{verb}")


def _summary(verb: str) -> str:
    return str(_module_of(verb).__doc__).splitlines()[0]
