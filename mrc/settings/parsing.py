"""Settings that come from a file or a search space, checked by the parsers of their flags."""

from __future__ import annotations

import difflib
import json
from dataclasses import fields
from typing import Any, Mapping

from mrc.settings import Settings
from mrc_base.errors import UserError

_METADATA = {each.name: each.metadata for each in fields(Settings) if each.metadata}
_LONG_NAMES = {"learning_rate": "lr", "batch_size": "n_batch", "output_dir": "checkpoint_dir"}


def metadata_of(name: str) -> Mapping[str, Any]:
    if name not in _METADATA:
        guesses = difflib.get_close_matches(name.lower(), [*_METADATA, *_LONG_NAMES, "task"], n=1)
        hint = f" Did you mean {_LONG_NAMES.get(guesses[0], guesses[0])}?" if guesses else ""
        raise UserError(f"there is no setting {name!r}.{hint}")
    return _METADATA[name]


def parse_item(name: str, value: Any) -> Any:
    """One value of the setting, from a flag's text or from JSON."""
    parse = metadata_of(name)["parse"]
    try:
        if not isinstance(value, (str, int, float)):
            raise ValueError("expected a single value")
        return parse(value if isinstance(value, str) else json.dumps(value))
    except ValueError as error:
        raise UserError(f"{name}: {error}, not {json.dumps(value, ensure_ascii=False)}") from None


def parse_setting(name: str, value: Any) -> Any:
    """As `Settings` holds it: a tuple, where the setting takes several values."""
    if not metadata_of(name)["many"]:
        return parse_item(name, value)
    return tuple(parse_item(name, item) for item in (value if isinstance(value, list) else [value]))
