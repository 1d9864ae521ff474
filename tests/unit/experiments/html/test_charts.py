import math
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc.experiments.html.charts import (
    Axis,
    Line,
    doubling_axis,
    line_chart,
    linear_axis,
    short_number,
)


def drawn(chart):
    points = ElementTree.fromstring(chart).find(".//polyline").get("points")
    return [tuple(map(float, point.split(","))) for point in points.split()]


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=4))
def test_an_axis_takes_in_its_values_with_a_few_ticks(values):
    axes = [linear_axis(values), linear_axis(values, from_zero=True, whole=True)]
    for axis in axes + ([doubling_axis(values)] if min(values) > 0 else []):
        assert 2 <= len(axis.ticks) <= 7
        assert all(-1e-6 <= axis.share(value) <= 1 + 1e-6 for value in values)


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0"), (3e-5, "3e-5"), (0.1 + 0.2, "0.3"), (32768.0, "32,768")]
)
def test_short_numbers(value, text):
    assert short_number(value) == text


def test_points_stand_where_the_axes_say():
    unit = Axis([0, 1])
    line = Line("<b>", [(0, 0), (0.25, 0.5), (1, 1)], 0)
    chart = line_chart("a & b", [line], "x", x_axis=unit, y_axis=lambda _: unit)
    (left, bottom), middle, (right, top) = drawn(chart)
    assert left < right and top < bottom
    assert middle == (left + (right - left) / 4, (top + bottom) / 2)


def test_a_long_curve_is_thinned_but_keeps_its_spike():
    points = [(step, 100 if step == 7777 else math.sin(step)) for step in range(20_000)]
    heights = sorted(y for _, y in drawn(line_chart("loss", [Line("a", points, 0)], "step")))
    assert len(heights) < 700
    assert heights[1] - heights[0] > 100
