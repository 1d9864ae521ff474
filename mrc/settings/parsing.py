"""Hold values from files, search spaces and programs to the rules of their flags."""

from __future__ import annotations

from typing import Any, Mapping

from mrc.settings import DECLARED, Setting
from mrc.settings.aliases import likely_meant
from mrc_base.errors import UserError

_MOST_NAMES_LISTED = 30


def parse_settings(
    given: Mapping[str, Any], known: Mapping[str, Setting] = DECLARED, source: object = None
) -> dict[str, Any]:
    """As `Settings` holds them. None and [] mean "not given". Errors begin with `source`."""
    parsed = {}
    try:
        for name, value in given.items():
            many, listed = setting_named(name, known).many, isinstance(value, (list, tuple))
            if value is not None and not (listed and not value):
                items = value if many and listed else [value]
                checked = tuple(parse_item(name, item, known) for item in items)
                parsed[name] = checked if many else checked[0]
    except UserError as error:
        raise UserError(f"{source}: {error}" if source else error.args[0]) from None
    return parsed


def parse_item(name: str, value: Any, known: Mapping[str, Setting] = DECLARED) -> Any:
    """One value of the setting, read as if it were typed after the flag."""
    parse = setting_named(name, known).parse
    try:
        if value is None or isinstance(value, (list, tuple, dict)):
            raise ValueError("expected a single value")
        return parse(str(value).lower() if isinstance(value, bool) else str(value))
    except ValueError as error:
        raise UserError(f"{name}: {error}, not {value!r}") from None


def setting_named(name: str, known: Mapping[str, Setting] = DECLARED) -> Setting:
    if name in known:
        return known[name]
    meant = likely_meant(name, known)
    hint = f" Did you mean {meant}?" if meant else ""
    if len(known) <= _MOST_NAMES_LISTED:
        hint += f" The settings: {', '.join(known)}."
    raise UserError(f"there is no setting {name!r}.{hint}")
