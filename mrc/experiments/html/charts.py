"""Draw charts as inline SVG. Their colours come from page.css, so they follow light and dark."""

from __future__ import annotations

import math
from typing import Callable, NamedTuple, Sequence, Tuple

from mrc.experiments.html.page import Html, tag

_MOST_INTERVALS = 5

Point = Tuple[float, float]

COLOURS = 8  # as many as page.css defines
_MOST_POINTS, _MOST_DOTS = 600, 40
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 18, 10, 38  # the margins round the plot


class Axis(NamedTuple):
    """A chart's axis, which runs from its first tick to its last."""

    ticks: Sequence[float]
    logarithmic: bool = False

    def share(self, value: float) -> float:
        """Return how far along the axis `value` lies, from 0 to 1."""
        ends = (self.ticks[0], value, self.ticks[-1])
        low, at, high = map(math.log, ends) if self.logarithmic else ends
        return (at - low) / (high - low)


def linear_axis(values: Sequence[float], from_zero: bool = False, whole: bool = False) -> Axis:
    """Make an axis of round ticks that covers the values."""
    low, high = min(*values, 0.0) if from_zero else min(values), max(values)
    if math.isclose(low, high):
        low, high = min(low, 0.0), high if high > 0 else 1.0
    least = max((high - low) / _MOST_INTERVALS, 1.0 if whole else 0.0)
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= least * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Axis([index * step for index in range(first, max(last, first + 1) + 1)])


def doubling_axis(values: Sequence[float]) -> Axis:
    """Make an axis of powers of two, for positive values."""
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


class Line(NamedTuple):
    """A series of points, with a note for each. With no `colour` index, it is a dashed guide."""

    name: str
    points: Sequence[Point]
    colour: int | None = None
    notes: Sequence[str] = ()


def line_chart(
    title: str,
    lines: Sequence[Line],
    x_name: str,
    *,
    x_axis: Axis | None = None,
    y_axis: Callable[[Sequence[float]], Axis] = linear_axis,
    size: tuple[int, int] = (330, 200),
) -> Html:
    """Draw the lines. There must be at least one point, and all must be finite."""
    width, height = size
    xs, ys = zip(*(point for line in lines for point in line.points))
    across, up = x_axis or linear_axis(xs), y_axis(ys)

    def x_of(value: float) -> float:
        return round(_LEFT + across.share(value) * (width - _LEFT - _RIGHT), 1)

    def y_of(value: float) -> float:
        return round(height - _BOTTOM - up.share(value) * (height - _TOP - _BOTTOM), 1)

    frame = [tag("text", x_name, x=(_LEFT + width - _RIGHT) / 2, y=height - 4)]
    for tick in across.ticks:
        frame.append(tag("text", short_number(tick), x=x_of(tick), y=height - _BOTTOM + 17))
    for tick in up.ticks:
        frame.append(tag("path", d=f"M{_LEFT} {y_of(tick)}H{width - _RIGHT}"))
        frame.append(tag("text", short_number(tick), x=_LEFT - 7, y=y_of(tick) + 4, class_="y"))
    drawn = [_draw(line, x_name, x_of, y_of) for line in lines]
    return tag(
        "svg",
        tag("g", frame, class_="frame"),
        drawn,
        viewBox=f"0 0 {width} {height}",
        role="img",
        aria_label=title,
        class_="chart",
    )


def legend(lines: Sequence[Line]) -> Html:
    entries = [tag("li", tag("span", line.name), class_=_style(line)) for line in lines]
    return tag("ul", entries, class_="legend")


def bar(share: float, label: str) -> Html:
    """Draw a number with a bar beside it, for a table's cell."""
    filled = tag("i", style=f"width:{share:.1%}")
    return tag("span", label, tag("span", filled), class_="bar")


def _draw(
    line: Line, x_name: str, x_of: Callable[[float], float], y_of: Callable[[float], float]
) -> Html:
    path = " ".join(f"{x_of(x)},{y_of(y)}" for x, y in _thinned(line.points))
    parts = [tag("title", line.name), tag("polyline", points=path)]
    if line.colour is not None and len(line.points) <= _MOST_DOTS:
        notes = line.notes or [
            f"{line.name}, {x_name} {short_number(x)}: {short_number(y)}" for x, y in line.points
        ]
        for (x, y), note in zip(line.points, notes):
            parts.append(tag("circle", tag("title", note), cx=x_of(x), cy=y_of(y), r=2.4))
    return tag("g", parts, class_=_style(line))


def _style(line: Line) -> str:
    return "line guide" if line.colour is None else f"line colour-{line.colour % COLOURS}"


def _thinned(points: Sequence[Point]) -> Sequence[Point]:
    """Keep the ends, and each stretch's lowest and highest point, so that no spike is lost."""
    if len(points) <= _MOST_POINTS:
        return points
    stretch = math.ceil(2 * len(points) / _MOST_POINTS)
    kept = {0, len(points) - 1}
    for start in range(0, len(points), stretch):
        indices = range(start, min(start + stretch, len(points)))
        kept.update(pick(indices, key=lambda index: points[index][1]) for pick in (min, max))
    return [points[index] for index in sorted(kept)]
