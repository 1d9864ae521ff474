"""The command line. Each subcommand is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import difflib
import re
import sys
import traceback
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Iterator, NoReturn, Sequence

from mrc.commands.console import run_as_program
from mrc.commands.flags import add_plugins_flag, load_plugins_in, words_in_file
from mrc.huge_pages import restart_with_huge_pages
from mrc.settings.aliases import likely_meant
from mrc_base import __version__
from mrc_base.errors import UserError

SUBCOMMANDS = (
    "train",
    "preprocess",
    "inspect",
    "evaluate",
    "predict",
    "serve",
    "export",
    "shrink",
    "report",
    "sweep",
    "compare",
    "download",
    "cache",
    "setup",
    "doctor",
)
_WITHOUT_PLUGINS = ("download", "cache", "setup", "doctor")


def main(words: Sequence[str] | None = None) -> int:
    if words is None and "--help" not in sys.argv:
        restart_with_huge_pages()
    return run_as_program(_dispatch, sys.argv[1:] if words is None else words)


def parser_for(subcommand: str) -> Parser:
    parser = Parser(f"run-mrc {subcommand}", _summary(subcommand))
    parser.add_argument("--version", action="version", version=f"run-mrc {__version__}")
    _module_of(subcommand).add_arguments(parser)
    if subcommand not in _WITHOUT_PLUGINS:
        add_plugins_flag(parser)
    return parser


def _dispatch(words: list[str]) -> int:
    if len(words) == 1 and words[0].endswith(".json"):  # run_qa.py takes its flags so, too
        words = words_in_file(words[0])
    named = bool(words) and not words[0].startswith("-")
    subcommand = words.pop(0) if named else "train"
    if subcommand not in SUBCOMMANDS:
        guesses = difflib.get_close_matches(subcommand, SUBCOMMANDS, n=1)
        known = ", ".join(SUBCOMMANDS)
        hint = f"Did you mean {guesses[0]}?" if guesses else f"The subcommands: {known}."
        raise UserError(f"there is no subcommand {subcommand!r}. {hint}")

    parser = parser_for(subcommand)
    if not named:
        parser.prog = "run-mrc [SUBCOMMAND]"
    if not named and {"-h", "--help"} & set(words):
        listing = "\n".join(f"  {each:12}{_summary(each)}" for each in SUBCOMMANDS)
        parser.description = (
            f"subcommands (`run-mrc SUBCOMMAND --help` lists the flags of one):\n{listing}\n\n"
            "The default is train, whose flags follow."
        )
    with diagnosing_tensorflow():
        if subcommand not in _WITHOUT_PLUGINS:
            load_plugins_in(words)
        return _module_of(subcommand).run(parser.parse(words))


def _module_of(subcommand: str) -> ModuleType:
    return import_module(f"{__name__}.{subcommand}")


def _summary(subcommand: str) -> str:
    return str(_module_of(subcommand).__doc__).splitlines()[0]


class Parser(argparse.ArgumentParser):
    """An argument parser that takes dashes for underscores, and whose errors are UserErrors."""

    def __init__(self, prog: str, description: str) -> None:
        super().__init__(
            prog,
            usage="%(prog)s [flags]",
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # a new flag would break the command lines that rely on it
        )
        self._negative_number_matcher = re.compile(r"-\.?\d")  # argparse's takes -1e-5 for a flag

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        arguments, unknown = self.parse_known_args([_with_underscores(word) for word in words])
        # What follows an unknown flag is taken for its value.
        flags = [word.partition("=")[0] for word in unknown if re.match(r"--?[^\d.\s]", word)]
        lines = [f"unknown argument {word}.{self._hint(word)}" for word in flags or unknown]
        if lines:
            between = "\n" if len(lines) > 1 else " "
            raise UserError(between.join([*lines, f"See `{self.prog} --help`."]))
        return arguments

    def _hint(self, word: str) -> str:
        offered = [
            flag.lstrip("-")
            for flag, action in self._option_string_actions.items()
            if flag.startswith("--") and action.help != argparse.SUPPRESS
        ]
        meant = likely_meant(word.lstrip("-"), offered)
        return f" Did you mean --{meant}?" if meant else ""

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


def _with_underscores(word: str) -> str:
    name, equals, value = word[2:].partition("=")
    if not word.startswith("--") or " " in name:  # with a space it is somebody's text
        return word
    return f"--{name.replace('-', '_')}{equals}{value}"


@contextmanager
def diagnosing_tensorflow() -> Iterator[None]:
    """Replace the traceback of a TensorFlow that does not import with `doctor`'s diagnosis."""
    try:
        yield
    except Exception as error:
        failure = _failed_import(error)
        if failure is None:
            raise
        from mrc.commands.doctor.diagnosis import broken_tensorflow
        from mrc.commands.doctor.probes import cause_in

        lines = traceback.format_exception(type(failure), failure, failure.__traceback__)
        raise UserError(str(broken_tensorflow(cause_in("".join(lines))))) from None


def _failed_import(error: BaseException | None) -> BaseException | None:
    """Find the error of TensorFlow's import, which a caller may have wrapped in another."""
    if error is None or (isinstance(error, ModuleNotFoundError) and error.name == "tensorflow"):
        return error
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("tensorflow", "<module>"):
            return error
    return _failed_import(error.__context__)
