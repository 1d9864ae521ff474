"""Print docs/flags.md, from the parsers of the subcommands. `make flags` writes the file."""

from __future__ import annotations

import argparse
import re
from typing import Iterator, NamedTuple, Sequence

from mrc.commands import SUBCOMMANDS, parser_for

_OPENING = """\
<!-- Written by `make flags`. To change it, edit the setting or the subcommand in the source. -->

# Flags

This page lists every subcommand and its flags, as `run-mrc SUBCOMMAND --help` does. With no
subcommand, `run-mrc` trains.

You may write a flag with dashes in place of its underscores. A flag that is shown with `[BOOL]`
takes `true` or `false`, and means `true` when it stands alone. One that is shown with `...` takes
several values."""
_ON_EVERY_SUBCOMMAND = ("help", "version")
_CODE = re.compile(r"(`[^`]+`|(?<![\w-])--\w+|\w+://\S*[\w/]|\S*<\w+>\S*[\w>]|\S*<\w+>)")


class Flag(NamedTuple):
    name: str
    usage: str
    help: str


def page() -> str:
    parts = [part for subcommand in SUBCOMMANDS for part in _section(subcommand)]
    return "\n\n".join([_OPENING, *parts])


def _section(subcommand: str) -> Iterator[str]:
    """Describe a subcommand. The flags that it shares with `train` are named and not repeated."""
    parser = parser_for(subcommand)
    of_train = [] if subcommand == "train" else _flags(parser_for("train")._actions)
    yield f"## {subcommand}"
    yield _markdown(str(parser.description))
    untitled = [parser._positionals, parser._optionals]
    groups = [("", [action for group in untitled for action in group._group_actions])]
    groups += [(str(x.title), x._group_actions) for x in parser._action_groups if x not in untitled]
    for title, actions in groups:
        own = [flag for flag in _flags(actions) if flag not in of_train]
        if own and title not in ("", subcommand):
            yield f"### {_markdown(_capitalised(title))}"
        if own:
            rows = [f"| {flag.usage} | {flag.help} |" for flag in own]
            yield "\n".join(["| Flag | Meaning |", "|---|---|", *rows])
    shared = [flag for flag in _flags(parser._actions) if flag in of_train]
    others = [flag for flag in of_train if flag not in shared]
    if len(shared) > len(others):
        yield f"It also takes all the flags of [train](#train), except {_names(others)}."
    elif shared:
        yield f"It also takes {_names(shared)}, as [train](#train) does."
    if parser.epilog:
        yield _markdown(parser.epilog)


def _flags(actions: Sequence[argparse.Action]) -> list[Flag]:
    shown = [x for x in actions if x.help != argparse.SUPPRESS]
    return [_flag(action) for action in shown if action.dest not in _ON_EVERY_SUBCOMMAND]


def _flag(action: argparse.Action) -> Flag:
    value = str(action.metavar or action.dest.upper())
    forms = {0: "", "?": f"[{value}]", "+": f"{value}...", "*": f"[{value}...]"}
    usages = [f"{name} {forms.get(action.nargs, value)}" for name in action.option_strings or [""]]
    notes = [(action.help or "") % vars(action)]
    if action.choices:
        notes.append(f"one of {', '.join(f'`{choice}`' for choice in action.choices)}")
    if action.required:
        notes.append("required")
    return Flag(
        name=(action.option_strings or [value])[0],
        usage=" or ".join(f"`{usage.strip()}`" for usage in usages),
        help=_markdown("; ".join(note.rstrip(".") for note in notes if note)),
    )


def _markdown(text: str) -> str:
    """Set flags, addresses and placeholders as code, and escape Markdown's marks in the rest."""
    parts = _CODE.split(text)
    parts[::2] = [re.sub(r"[\\*|\[\]]", r"\\\g<0>", x).replace("<", "&lt;") for x in parts[::2]]
    parts[1::2] = [f"`{code.strip('`')}`" for code in parts[1::2]]
    return "".join(parts)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _names(flags: Sequence[Flag]) -> str:
    *most, last = (f"`{flag.name}`" for flag in flags)
    return f"{', '.join(most)} and {last}" if most else last


if __name__ == "__main__":
    print(page())
