"""Windows cover a passage, and each token is owned where it has most context."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mrc_base.errors import UserError
from preprocess.windows.shape import WindowShape, cut_windows


def cut(length, room, copies=2, **spacing):
    lengths, rooms = (np.full(copies, each, np.int32) for each in (length, room))
    return cut_windows(lengths, rooms, WindowShape(512, **spacing), np.ones(copies, bool))


def slide(length, room, stride):
    spans = [range(min(room, length))]
    while spans[-1].stop < length:
        first = spans[-1].start + min(stride, room)
        spans.append(range(first, min(first + room, length)))
    return spans


def owner(token, spans):
    """Google's rule, in hundredths so that ties are exact."""
    return max(
        (span for span in spans if token in span),
        key=lambda span: 100 * min(token - span.start, span[-1] - token) + len(span),
    )


@given(st.integers(0, 900), st.integers(1, 500), st.integers(1, 500))
@example(401, 400, 101)
@example(402, 400, 102)
@example(403, 400, 350)
@example(500, 400, 200)
def test_windows_and_ownership_match_brute_force(length, room, stride):
    windows = cut(length, room, doc_stride=stride)
    spans = slide(length, room, stride)
    assert list(map(range, windows.first, windows.first + windows.size)) == spans * 2
    owned = list(map(range, windows.owned_begin, windows.owned_end))
    claims = [(token, span) for span, tokens in zip(spans * 2, owned) for token in tokens]
    assert claims == [(token, owner(token, spans)) for token in range(length)] * 2


@given(st.integers(0, 2000), st.integers(1, 500), st.integers(0, 500))
@example(400, 400, 96)
@example(401, 400, 96)
@example(704, 400, 96)
@example(705, 400, 96)
def test_an_overlap_gives_a_whole_cover_that_nothing_can_be_taken_from(length, room, overlap):
    windows = cut(length, room, copies=1, window_overlap=overlap)
    spans = list(map(range, windows.first, windows.first + windows.size))
    overlap = min(overlap, room - 1)
    (size,), count = set(map(len, spans)), len(spans)
    assert size <= room
    assert (spans[0].start, spans[-1].stop) == (0, length)
    assert all(a.stop - b.start >= overlap and a.start < b.start for a, b in zip(spans, spans[1:]))

    def reach(count, size):
        return count * size - (count - 1) * overlap

    assert count == 1 or reach(count - 1, room) < length
    assert length == 0 or reach(count, size - 1) < length
    owned = map(range, windows.owned_begin, windows.owned_end)
    claims = [(token, span) for span, tokens in zip(spans, owned) for token in tokens]
    assert claims == [(token, owner(token, spans)) for token in range(length)]


def test_the_longest_passages_do_not_overflow():
    windows = cut(10**8, 400, copies=1, window_overlap=96)
    assert np.diff(windows.first).min() > 300
    assert windows.first[-1] + windows.size[-1] == 10**8


@pytest.mark.parametrize("name, value", [("doc_stride", 1), ("window_overlap", 399)])
def test_too_many_windows_are_refused_before_any_is_made(name, value):
    with pytest.raises(UserError, match=f"--{name}"):
        cut(10**6, 400, copies=5000, **{name: value})
