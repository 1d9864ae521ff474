"""Parsers for the values of settings. Each raises ValueError with what it expected."""

from __future__ import annotations

import math
import os
from typing import Any, Callable, TypeVar

Parser = Callable[[str], Any]
N = TypeVar("N", int, float)


def _number(
    kind: Callable[[str], N], accepts: Callable[[float], bool], expected: str
) -> Callable[[str], N]:
    def parse(text: str) -> N:
        try:
            value = kind(text)
            if math.isfinite(value) and accepts(value):
                return value
        except (ValueError, OverflowError):
            pass
        raise ValueError(f"expected {expected}")

    return parse


count = _number(int, lambda n: n > 0, "a whole number above 0")
whole = _number(int, lambda n: n >= 0, "a whole number, 0 or more")
seed = _number(int, lambda n: 0 <= n < 2**32, f"a whole number from 0 to {2**32 - 1}")
number = _number(float, lambda x: True, "a number")
positive = _number(float, lambda x: x > 0, "a number above 0")
amount = _number(float, lambda x: x >= 0, "a number, 0 or more")
share = _number(float, lambda x: 0 <= x <= 1, "a number from 0 to 1")
rate = _number(float, lambda x: 0 <= x < 1, "a number from 0 to below 1")
part = _number(float, lambda x: 0 < x < 1, "a number above 0 and below 1")
factor = _number(float, lambda x: 0 < x <= 1, "a number above 0, up to 1")
above_one = _number(float, lambda x: x > 1, "a number above 1")
several = _number(int, lambda n: n > 1, "a whole number above 1")


def count_or_auto(text: str) -> int | str:
    try:
        return text if text == "auto" else count(text)
    except ValueError as error:
        raise ValueError(f"{error}, or auto") from None


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "1", "false", "0"):
        raise ValueError("expected true, false, 1 or 0")
    return text.lower() in ("true", "1")


def boolean_or_auto(text: str) -> bool | None:
    try:
        return None if text.lower() == "auto" else boolean(text)
    except ValueError as error:
        raise ValueError(f"{error}, or auto") from None


def path(text: str) -> str:
    if not text:
        raise ValueError("expected a path")
    return os.path.expanduser(text)


def one_of(*choices: str) -> Parser:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return text

    return parse
