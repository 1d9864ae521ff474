"""Make command-line flags from the settings' declarations, and read their values."""

from __future__ import annotations

import argparse
import numbers
import os
from typing import Any, Container, Mapping, Sequence

from mrc.registry import TASK
from mrc.settings import DECLARED, Setting, SettingValues, values
from mrc.settings.declaration import declared_in
from mrc_base.errors import UserError
from mrc_base.files import read_object

_OTHER_NAMES = {"checkpoint_dir": ["--output_dir"]}


def add_task_flag(parser: argparse.ArgumentParser) -> None:
    """Add --task. Its default is None, since the task then depends on the other flags."""
    add_flag(
        parser, "task", TASK._replace(on_default="naming a data file selects qa"), default=None
    )


def add_settings(
    parser: argparse.ArgumentParser, group: type, only: Container[str] | None = None
) -> None:
    """Add a group's flags. Those that the user leaves out stay out of the namespace."""
    section = parser.add_argument_group(group.__doc__)
    for name, setting in declared_in(group).items():
        if only is None or name in only:
            add_flag(section, name, setting, default=argparse.SUPPRESS)


def add_flag(
    section: argparse._ActionsContainer, name: str, setting: Setting, **options: object
) -> None:
    """Add one setting's flag to a parser or one of its groups. `options` are argparse's."""
    usual: dict[str, Any] = {
        "default": setting.default,
        "type": argument_type(setting.parse),
        "help": _help(setting),
        "metavar": "PATH" if setting.parse is values.path else "X",
    }
    if setting.parse in (values.boolean, values.boolean_or_auto):
        usual.update(nargs="?", const=True, metavar="BOOL")
    if setting.many:
        usual.update(nargs="+", type=argument_type(_each_of(setting.parse)), action=_Joined)
    section.add_argument(f"--{name}", *_OTHER_NAMES.get(name, []), **{**usual, **options})


def add_boolean(
    section: argparse._ActionsContainer, name: str, help: str, default: bool | None = None
) -> None:
    """Add a flag that is no setting, and that takes true or false as the settings do."""
    add_flag(section, name, Setting(None, values.boolean, help), default=default)


def add_plugins_flag(parser: argparse.ArgumentParser) -> None:
    if parser.get_default("plugins") is None:  # `train` has it among its settings
        add_flag(parser, "plugins", DECLARED["plugins"], default=argparse.SUPPRESS)


def load_plugins_in(words: Sequence[str]) -> None:
    """Run the --plugins before the other flags are parsed, since they add values of --task."""
    if _name_plugins(words):
        from mrc.plugins.loading import load_plugins

        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--plugins", nargs="*", default=())  # the real parser reports errors
        load_plugins([values.path(x) for x in parser.parse_known_args(words)[0].plugins if x])


def words_in_file(path: str) -> list[str]:
    """Read a JSON file of flags. It may be a stored run's, so it cannot name code to run."""
    words = words_for(read_object(path, example='{"learning_rate": 5e-5}'))
    if _name_plugins(words):
        raise UserError(
            f"{path}: names plugins, and a settings file may not run code. If you trust them, "
            "give the file as --config, and name them with --plugins."
        )
    return words


def _name_plugins(words: Sequence[str]) -> bool:
    return any(word.partition("=")[0] == "--plugins" for word in words)


def given_settings(arguments: argparse.Namespace) -> SettingValues:
    return {name: value for name, value in vars(arguments).items() if name in DECLARED}


def training_flags(arguments: argparse.Namespace) -> SettingValues:
    """Return the settings given among the flags of `train`, with --float16 as --precision."""
    given = given_settings(arguments)
    if arguments.float16 is not None:
        precision = given.setdefault("precision", "float16" if arguments.float16 else "float32")
        if (precision == "float16") != arguments.float16:
            raise UserError(f"--float16 and --precision {precision} disagree")
    return given


def words_for(settings: Mapping[str, object]) -> list[str]:
    """Spell `settings` as flags. None and [] mean "not given"."""
    words = []
    for name, value in settings.items():
        items = list(value) if isinstance(value, (list, tuple, range)) else [value]
        if value is not None and items:
            words += [f"--{name}", *(_word(name, item) for item in items)]
    return words


def _word(name: str, value: object) -> str:
    if isinstance(value, (str, os.PathLike)):
        if os.fspath(value).startswith("--"):
            raise UserError(f"{name}: {os.fspath(value)!r} would be taken for a flag")
        return os.fspath(value)
    if callable(value) and name in ("task", "loss", "callbacks"):
        raise UserError(f'{name}: expected a name. Give it one with mrc.register("NAME", ...).')
    if not isinstance(value, numbers.Real):
        raise UserError(
            f"{name}: expected a number, a string or a path, or a list of them, not a "
            f"{type(value).__name__}"
        )
    return str(value).lower()


def argument_type(parse: values.Parser) -> values.Parser:
    def checked(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{error}, not {text!r}") from None

    return checked


def _help(setting: Setting) -> str:
    defaults = setting.default if isinstance(setting.default, tuple) else [setting.default]
    shown = " ".join(str(each).lower() for each in defaults if each is not None)
    if shown and setting.on_default:
        return f"{setting.help}; {setting.on_default} (default: {shown})"
    shown = shown or setting.on_default
    return f"{setting.help} (default: {shown})" if shown else setting.help


def _each_of(parse: values.Parser) -> values.Parser:
    """Make a parser of values that are separated by commas. A path may contain one."""
    if parse is values.path:
        return lambda text: [parse(text)]
    return lambda text: [parse(item) for item in text.rstrip(",").split(",")]


class _Joined(argparse.Action):
    """Store the items of all the words as one tuple."""

    def __call__(
        self, parser: object, namespace: object, words: Any, flag: str | None = None
    ) -> None:
        setattr(namespace, self.dest, tuple(item for word in words for item in word))
