"""Charts as inline SVG. Their colours come from page.css, so they follow light and dark."""

from __future__ import annotations

import math
from typing import Callable, NamedTuple, Sequence, Tuple

from mrc.experiments.html.axes import Axis, linear_axis, short_number
from mrc.experiments.html.markup import Html, tag

Point = Tuple[float, float]

COLOURS = 8  # as many as page.css defines
_MOST_POINTS, _MOST_DOTS = 600, 40
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 18, 10, 38  # the margins round the plot


class Line(NamedTuple):
    """`colour` counts from 0; without one, the line is a dashed guide. `notes` are by point."""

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
    """There must be a point to draw, and all must be finite."""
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
    """A figure with a bar beside it, for a table's cell."""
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
