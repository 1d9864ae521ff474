"""An argument parser that takes dashes for underscores, and whose errors are UserErrors."""

from __future__ import annotations

import argparse
import re
from typing import NoReturn, Sequence

from mrc.settings.aliases import likely_meant
from mrc_base.errors import UserError


class Parser(argparse.ArgumentParser):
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
