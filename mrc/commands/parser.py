"""An argument parser that takes dashes for underscores, and whose errors are UserErrors."""

from __future__ import annotations

import argparse
import difflib
import re
from typing import NoReturn, Sequence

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
        if unknown:
            flag = unknown[0].partition("=")[0]
            guesses = difflib.get_close_matches(flag, self._option_string_actions, n=1, cutoff=0.7)
            hint = f" Did you mean {guesses[0]}?" if guesses else ""
            raise UserError(f"unknown argument {flag}.{hint} See `{self.prog} --help`.")
        return arguments

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


def _with_underscores(word: str) -> str:
    name, equals, value = word[2:].partition("=")
    if not word.startswith("--") or " " in name:  # with a space it is somebody's text
        return word
    return f"--{name.replace('-', '_')}{equals}{value}"
