"""Read a predictions file: one JSON object from each example's id to its prediction."""

from __future__ import annotations

import json
import reprlib
from collections import Counter
from pathlib import Path
from typing import Iterable, Mapping, Sequence

from mrc_base.errors import UserError
from mrc_base.files import PathLike, name_files, read_json
from mrc_base.log import log

_EXPECTED = 'Give one JSON object like {"question id": "answer text"}, as in predictions.json.'


def read_predictions(path: PathLike) -> dict[str, str]:
    """Read predictions that are strings, such as answers or labels."""
    predictions = read_json(path)
    if not isinstance(predictions, dict):
        raise UserError(f"{path}: holds {reprlib.repr(predictions)}. {_EXPECTED}")
    for question_id, text in predictions.items():
        if not isinstance(text, str):
            raise UserError(
                f"{path}: the prediction for {question_id!r} is {reprlib.repr(text)}, "
                f"not a string. {_EXPECTED}"
            )
    refuse_repeated_ids(path)
    return predictions


def warn_of_unknown_ids(
    path: PathLike, predictions: Mapping[str, object], ids: Iterable[str], files: Sequence[str]
) -> None:
    """Warn of predictions whose ids are not among the `ids` of the gold `files`."""
    unknown = sorted(predictions.keys() - set(ids))
    if unknown:
        log.warning(
            f"{path}: {len(unknown)} of its {len(predictions)} ids, such as "
            f"{unknown[0]!r}, are not in {name_files(files)}"
        )


def refuse_repeated_ids(path: PathLike) -> None:
    """Raise if an id occurs twice. A parsed dict would keep only the last."""
    pairs = json.loads(Path(path).read_bytes(), object_pairs_hook=list)
    for question_id, count in Counter(question_id for question_id, _ in pairs).items():
        if count > 1:
            raise UserError(f"{path}: has {count} predictions for {question_id!r}. Keep one.")
