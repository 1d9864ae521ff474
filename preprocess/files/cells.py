"""A list or an object in a table's cell, as JSON or as Python and numpy print it."""

from __future__ import annotations

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from preprocess.files.records import BadRecord, SpelledNumber, wrong_type

_SURELY_A_STRUCTURE = re.compile(r"""\{\s*['"]|\[\s*['"{]""")
_NESTED = re.compile(r"""\s*(?:\{\s*['"]|\[\s*['"{[(\]])""")
_STRING = r"""'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?"""
# numpy prints array([1, 2], dtype=int32), np.int64(1), and lists without commas: ['a' 'b'], [1 2].
_NUMPY_SYNTAX = re.compile(
    rf"""(?P<kept>{_STRING}|\d)(?P<gap>\s+(?=['"\d-]))?|\b(?:array|np\.\w+)(?=\()|,\s*dtype=[^)]*"""
)


def structure_in(value: Any) -> Any:
    """Parse what is plainly a cell of texts, lists or objects. All else is left as it is."""
    if isinstance(value, str) and _NESTED.match(value):
        with suppress(BadRecord):
            return parse_cell(value)
    return value


def parse_cell(cell: str) -> Any:
    """The list or object that the cell holds, or else its text."""
    for parse in (_parse_json, _parse_printed):
        try:
            return parse(cell.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    if _SURELY_A_STRUCTURE.match(cell.lstrip()):
        raise wrong_type("a cell that opens a list or an object", "valid JSON or Python", cell)
    return cell


def _parse_json(cell: str) -> Any:
    return json.loads(cell, parse_float=SpelledNumber)


def _parse_printed(cell: str) -> Any:
    plain = _NUMPY_SYNTAX.sub(lambda found: (found["kept"] or "") + "," * bool(found["gap"]), cell)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python's remarks on odd escapes are for programmers
        return ast.literal_eval(plain)
