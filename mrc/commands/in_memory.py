"""Write the data that `mrc.train` is given in memory as files, which are then read like any other.

pandas and datasets are never imported: whoever holds one of their objects has done that.
"""

from __future__ import annotations

import datetime
import json
import math
import os
import sys
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping

import numpy as np

from mrc.runs.given_data import DATA_SETTINGS
from mrc_base.errors import UserError
from preprocess.files import limits
from preprocess.files.opening import check_size
from preprocess.files.records import BadRecord

_ARGUMENTS = (*DATA_SETTINGS, "validation_file", "predict_file")
_EXPECTED = "a path, a list of dicts, a DataFrame or a Dataset"


def as_files(settings: Mapping[str, object], folder: Path) -> dict[str, object]:
    """Replace each data set among the settings with a file in `folder`, named as its argument."""
    replaced = dict(settings)
    for name in _ARGUMENTS:
        value = settings.get(name)
        if isinstance(value, (list, tuple)) and not value and name == "train_file":
            raise UserError(f"{name}: holds no records")  # or the built-in sample would be trained
        if isinstance(value, (list, tuple)) and all(map(_is_source, value)):
            replaced[name] = [_as_file(x, folder / f"{name}[{n}]") for n, x in enumerate(value)]
        elif value is not None:
            replaced[name] = _as_file(value, folder / name)
    return replaced


def _is_source(value: object) -> bool:
    """Whether an item of a list is a whole file or data set, and not one record."""
    if isinstance(value, (list, tuple)):
        return all(isinstance(each, Mapping) for each in value)
    return isinstance(value, (str, os.PathLike)) or _is_table(value)


def _is_table(value: object) -> bool:
    return _is(value, "pandas", "DataFrame") or _is_dataset(value)


def _is_dataset(value: object) -> bool:
    return _is(value, "datasets", "Dataset") or _is(value, "datasets", "IterableDataset")


def _is(value: object, package: str, class_name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(package), class_name, ()))


def _as_file(data: object, path: Path) -> object:
    if isinstance(data, (str, os.PathLike)):
        return data
    name, lines, size = path.name, [], 0
    for index, record in enumerate(_records_in(data, name)):
        try:
            if not isinstance(record, Mapping):
                raise BadRecord(f"must be a dict, not a {type(record).__name__}")
            lines.append(json.dumps(_plain(record), ensure_ascii=False))
        except BadRecord as error:
            raise UserError(f"{name}, [{index}]: {error}") from None
        size += len(lines[-1])
        check_size(size, name)  # as it grows, since a stream may never end
    if not lines:
        raise UserError(f"{name}: holds no records")

    path.parent.mkdir(exist_ok=True)
    # The byte-order mark wins over an `encoding` that is meant for the files beside it.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        file.writelines((",\n" if index else "[") + line for index, line in enumerate(lines))
        file.write("]\n")
    return path


def _records_in(data: Any, name: str) -> Iterable[object]:
    if _is(data, "pandas", "DataFrame"):
        return _rows_of_frame(data, name)
    if _is_dataset(data):
        # A format only changes the values' types, or hides columns. A transform makes the rows.
        is_transformed = getattr(data, "format", {}).get("type") == "custom"
        rows = data if is_transformed else data.with_format(None)
        return (_with_label_names(row, data.features) for row in rows)
    if isinstance(data, Mapping):
        key = "train" if "train" in data else "data" if "data" in data else None
        hint = f' Give one part of it, such as its ["{key}"].' if key else ""
        raise UserError(f"{name}: expected {_EXPECTED}, not a {type(data).__name__}.{hint}")
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise UserError(f"{name}: expected {_EXPECTED}, not a {type(data).__name__}")
    return data


def _rows_of_frame(frame: Any, name: str) -> Iterator[dict[object, object]]:
    for column in frame.columns[frame.columns.duplicated()]:
        raise UserError(f"{name}: two columns are named {column!r}. Rename or remove one.")
    named_levels = [each for each in frame.index.names if each not in (None, *frame.columns)]
    frame = frame.reset_index(named_levels) if named_levels else frame  # as after set_index("id")
    return (dict(zip(frame.columns, row)) for row in frame.itertuples(index=False, name=None))


def _with_label_names(value: Any, feature: Any) -> object:
    """Replace a ClassLabel's numbers with its names, at any depth. -1 means no label."""
    if _is(feature, "datasets", "ClassLabel") and type(value) is int:
        return feature.int2str(value) if value >= 0 else None
    inner = feature[0] if isinstance(feature, list) else getattr(feature, "feature", feature)
    if isinstance(value, list):
        return [_with_label_names(each, inner) for each in value]
    if isinstance(value, dict) and isinstance(inner, dict):
        return {key: _with_label_names(each, inner.get(key)) for key, each in value.items()}
    return value


def _plain(value: Any, field: str = "", depth: int = 0) -> Any:
    """Convert a value to JSON's types."""
    if value is None or isinstance(value, (str, int)):
        return value
    if depth > limits.MAX_NESTING:
        raise BadRecord(f"is nested deeper than the limit of {limits.MAX_NESTING} levels")
    if isinstance(value, (float, np.floating)):
        if math.isinf(value):
            raise BadRecord(f"{field!r} is infinite")
        if math.isnan(value):
            return None
        # One missing value turns a pandas column into floats. The label 1 must not become "1.0".
        return int(value) if float(value).is_integer() else float(str(value))
    if isinstance(value, Mapping):
        prefix = field and f"{field}."
        return {str(key): _plain(x, f"{prefix}{key}", depth + 1) for key, x in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(each, field, depth + 1) for each in value]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, (datetime.date, datetime.time, datetime.timedelta, Decimal, uuid.UUID)):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # numpy's arrays and scalars, and tensors
        return _plain(value.tolist(), field, depth + 1)
    raise BadRecord(
        f"{field!r} holds a {type(value).__name__}, which is not text, a number, a list or a dict. "
        "Convert it, or drop the column."
    )
