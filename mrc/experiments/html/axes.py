"""A chart's axes: round ticks that take in the data."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

_MOST_INTERVALS = 5


class Axis(NamedTuple):
    """It runs from the first tick to the last."""

    ticks: Sequence[float]
    logarithmic: bool = False

    def share(self, value: float) -> float:
        """How far along the axis `value` lies, from 0 to 1."""
        ends = (self.ticks[0], value, self.ticks[-1])
        low, at, high = map(math.log, ends) if self.logarithmic else ends
        return (at - low) / (high - low)


def linear_axis(values: Sequence[float], from_zero: bool = False, whole: bool = False) -> Axis:
    low, high = min(*values, 0.0) if from_zero else min(values), max(values)
    if math.isclose(low, high):
        low, high = min(low, 0.0), high if high > 0 else 1.0
    least = max((high - low) / _MOST_INTERVALS, 1.0 if whole else 0.0)
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= least * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Axis([index * step for index in range(first, max(last, first + 1) + 1)])


def doubling_axis(values: Sequence[float]) -> Axis:
    """Powers of two, for positive values."""
    low, high = math.floor(math.log2(min(values))), math.ceil(math.log2(max(values)))
    if low == high:
        low, high = low - 1, high + 1
    step = math.ceil((high - low) / _MOST_INTERVALS)
    return Axis([2.0**power for power in range(low, high + step, step)], logarithmic=True)


def short_number(value: float) -> str:
    if value and not 0.01 <= abs(value) < 1e6:
        digits, _, power = f"{value:.2e}".partition("e")
        return f"{float(digits):g}e{int(power)}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
