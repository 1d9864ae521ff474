"""What a report shows of one seed's dev predictions, as data that any task can give."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, NamedTuple, Sequence, TypeVar

from mrc_base.errors import UserError
from mrc_base.files import JsonObject, read_json

T = TypeVar("T")


class Bar(NamedTuple):
    share: float
    text: str


class Glossed(NamedTuple):
    term: str
    meaning: str


class ShownTable(NamedTuple):
    """A cell is a `Bar`, a `Glossed` term, a string or a number. Floats get two decimals."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    remark: str = ""


class MarkedMistakes(NamedTuple):
    """Wrong answers, to be shown in their passages."""

    language: str  # as HTML names it
    kinds: Sequence[str]
    passages: Sequence[str]
    mistakes: Sequence[JsonObject]  # mistakes.js says what each holds


class Comparison(NamedTuple):
    """An example's label and prediction, in words that a person can check."""

    text: str
    label: str
    predicted: str


class Review(NamedTuple):
    examples: int  # how many had both a label and a prediction
    tables: Sequence[ShownTable] = ()
    mistakes: ShownTable | MarkedMistakes | None = None  # all; a row begins with its id
    confidences: Sequence[tuple[float, float]] | None = None  # each with 1 if it was right
    summary: str = ""
    cautions: Sequence[str] = ()


def read_confidences(seed_folder: Path, needed: str) -> dict[str, float]:
    """Read the probability of each example's first candidate in nbest.json."""

    def take(nbest: JsonObject) -> dict[str, float]:
        return {key: float(listed[0]["probability"]) for key, listed in nbest.items()}

    return read_nbest(seed_folder, take, needed)


def read_nbest(seed_folder: Path, take: Callable[[JsonObject], T], needed: str) -> T:
    """Apply `take` to nbest.json, which may be absent. If that fails, the file is damaged."""
    path = seed_folder / "nbest.json"
    nbest = read_json(path) if path.exists() else {}
    try:
        return take(nbest)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise UserError(f"{path}: is damaged: {needed}") from None
