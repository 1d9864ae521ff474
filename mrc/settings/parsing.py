"""Parse settings from files, search spaces and programs by the same rules as their flags."""

from __future__ import annotations

from typing import Any, Mapping

from mrc.settings import DECLARED, Setting, SettingValues
from mrc.settings.aliases import likely_meant
from mrc_base.errors import UserError

_MOST_NAMES_LISTED = 30


def parse_settings(
    given: Mapping[str, object], known: Mapping[str, Setting] = DECLARED, source: object = None
) -> SettingValues:
    """Parse each value. None and [] mean "not given". Errors begin with `source`."""
    parsed = {}
    try:
        for name, value in given.items():
            many = setting_named(name, known).many
            listed = value if isinstance(value, (list, tuple)) else [value]
            if value is not None and listed:
                items = listed if many else [value]
                checked = tuple(parse_item(name, item, known) for item in items)
                parsed[name] = checked if many else checked[0]
    except UserError as error:
        raise UserError(f"{source}: {error}" if source else error.args[0]) from None
    return parsed


def parse_item(name: str, value: object, known: Mapping[str, Setting] = DECLARED) -> Any:
    """Parse one value of the setting, as if it were typed after the flag."""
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
