"""Read a JSON file of a run folder, and name what is wrong with one that is damaged."""

from __future__ import annotations

import reprlib
from pathlib import Path
from typing import Any

from mrc.runs.names import FORMAT
from mrc_base.errors import UserError
from mrc_base.files import read_versioned


def read_stored(path: Path, shape: dict[str, Any] | None = None) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not path.exists():
        return {}
    stored = read_versioned(path, FORMAT)
    require_shape(path, stored, shape or {})
    return stored


def require_shape(path: Path, value: Any, shape: Any, name: str = "") -> None:
    """A shape is a type, a list of its items' one shape, or a dict of required keys' shapes."""
    if not isinstance(value, type(shape) if isinstance(shape, (dict, list)) else shape):
        raise UserError(f'{path}: is damaged: "{name}" holds {reprlib.repr(value)}')
    if isinstance(shape, list):
        for item in value:
            require_shape(path, item, shape[0], name)
    elif isinstance(shape, dict):
        for key, inner in shape.items():
            full_name = f"{name}.{key}" if name else key
            if key not in value:
                raise UserError(f'{path}: is damaged: it has no "{full_name}"')
            require_shape(path, value[key], inner, full_name)
