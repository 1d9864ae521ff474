"""Flags, made from the settings."""

from __future__ import annotations

import argparse
from dataclasses import Field, fields
from typing import Any, Container

from mrc.settings import Settings, values
from mrc.tasks import ALIASES, TASKS

_OTHER_NAMES = {"checkpoint_dir": ["--output_dir"]}


def task_name(text: str) -> str:
    return values.one_of(*TASKS)(ALIASES.get(text.lower(), text.lower()))


def add_task_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--task",
        type=argument_type(task_name),
        default=Settings.task,
        help=f"{', '.join(TASKS)} (default: {Settings.task})",
    )


def add_settings(
    parser: argparse.ArgumentParser, component: Any, only: Container[str] | None = None
) -> None:
    """Add a component's flags. Those that the user leaves out stay out of the namespace."""
    group = parser.add_argument_group(component.__doc__)
    for setting in fields(component):
        if only is None or setting.name in only:
            names = [f"--{setting.name}", *_OTHER_NAMES.get(setting.name, [])]
            group.add_argument(*names, default=argparse.SUPPRESS, **_options(setting))


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    names = {setting.name for setting in fields(Settings) if setting.metadata}
    return {
        name: tuple(item for word in value for item in word) if isinstance(value, list) else value
        for name, value in vars(arguments).items()
        if name in names
    }


def argument_type(parse: values.Parser) -> values.Parser:
    def checked(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{error}, not {text!r}") from None

    return checked


def _options(setting: Field[Any]) -> dict[str, Any]:
    parse, default = setting.metadata["parse"], setting.default
    options = {"help": setting.metadata["help"], "metavar": "PATH" if parse is values.path else "X"}
    if default not in (None, ()):
        shown = " ".join(map(str, default)) if isinstance(default, tuple) else str(default).lower()
        options["help"] += f" (default: {shown})"
    if parse is values.boolean:
        options.update(nargs="?", const=True, metavar="BOOL")
    if setting.metadata["many"]:
        return {**options, "nargs": "+", "type": argument_type(_each_of(parse))}
    return {**options, "type": argument_type(parse)}


def _each_of(parse: values.Parser) -> values.Parser:
    """Numbers may also be separated by commas; a path may contain one."""
    if parse is values.path:
        return lambda text: [parse(text)]
    return lambda text: [parse(item) for item in text.rstrip(",").split(",")]
