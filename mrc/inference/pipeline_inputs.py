"""Read a pipeline's inputs from what programs hold: dicts, lists, generators and tables.

Tables are known by their methods, so that neither pandas nor datasets is imported.
"""

from __future__ import annotations

import reprlib
from typing import Any, Iterable, Mapping, Sequence, Sized

from mrc.tasks.reading.requests import Request
from mrc_base.errors import UserError

QUESTION_FIELDS = ("question", "context")


def is_row(given: Any, field: str) -> bool:
    """Whether this is one input: a dict, or a DataFrame's row. A dict of lists is a table."""
    if isinstance(given, Mapping):
        return not _is_many(given.get(field))
    return hasattr(given, "keys") and not hasattr(given, "columns") and field in list(given.keys())


def rows_of(given: Any) -> Iterable[object]:
    """Return a list of the inputs, or an iterator if `given` has no length."""
    if isinstance(given, Mapping):
        return _rows_of_columns(given)
    if hasattr(given, "columns") and hasattr(given, "iloc"):
        return list(given.to_dict(orient="records"))
    if hasattr(given, "columns") and hasattr(given, "to_pandas"):  # its items would be columns
        raise UserError(
            f"only pandas' tables are read: give this {type(given).__name__}'s to_pandas()"
        )
    if not _is_many(given):
        raise UserError(f"expected an input or several, not {reprlib.repr(given)}")
    if not isinstance(given, Iterable):  # a Dataset of PyTorch's
        return [given[index] for index in range(len(given))]
    return list(given) if isinstance(given, Sized) else iter(given)


def question_rows(positional: Sequence[object], named: Mapping[str, object]) -> Iterable[object]:
    """Read the arguments of a call, where `named` are `question` and `context`."""
    if len(positional) == 2 and not named and not is_row(positional[0], "question"):
        positional, named = (), dict(zip(QUESTION_FIELDS, positional))
    if bool(positional) == bool(named):
        raise UserError("give question= and context=, or else inputs that have those two keys")
    given = named or (positional[0] if len(positional) == 1 else positional)
    if isinstance(given, str):
        raise UserError(f"the question {reprlib.repr(given)} needs a context")
    return [given] if is_row(given, "question") else rows_of(given)


def request_in(row: Any) -> Request:
    if not is_row(row, "question") or not all(name in row for name in QUESTION_FIELDS):
        raise UserError(f"expected the keys question and context, not {reprlib.repr(row)}")
    question, context = row["question"], row["context"]
    if isinstance(context, (list, tuple)):
        raise UserError(
            "one question takes one context. Repeat the question for each, or have the passages "
            "compete with mrc.Reader."
        )
    question, context = _text("question", question), _text("context", context)
    if not (question.strip() and context):
        raise UserError(f"the {'context' if question.strip() else 'question'} is empty")
    return Request(question, [context])


def texts_in(row: Any) -> tuple[str, ...]:
    """Read a text, or a row with `text` and perhaps `text_pair`."""
    if not is_row(row, "text"):
        if _is_many(row):
            raise UserError(f"{reprlib.repr(row)} is not a text. A pair is {{text, text_pair}}.")
        return (_text("text", row),)
    if "text" not in row:
        raise UserError(f"expected the key text, not {reprlib.repr(row)}")
    names = ["text"] if row.get("text_pair") is None else ["text", "text_pair"]
    return tuple(_text(name, row[name]) for name in names)


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise UserError(f"the {name} must be a string, not {reprlib.repr(value)}")
    return value


def _is_many(given: object) -> bool:
    if isinstance(given, (str, bytes, Mapping)):
        return False
    indexed = isinstance(given, Sized) and hasattr(given, "__getitem__")
    return indexed or isinstance(given, Iterable)


def _rows_of_columns(table: Mapping[str, object]) -> list[object]:
    """Make rows of equal columns. A single value, such as one context, goes into every row."""
    columns = {name: list(rows_of(each)) for name, each in table.items() if _is_many(each)}
    if len(set(map(len, columns.values()))) > 1:
        lengths = ", ".join(f"{name} has {len(each):,}" for name, each in columns.items())
        raise UserError(f"the lists must have the same length, but {lengths}")
    return [{**table, **dict(zip(columns, row))} for row in zip(*columns.values())]
