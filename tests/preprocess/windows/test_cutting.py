"""Windows cover a passage, and each token is owned where it has most context."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mrc_base.errors import UserError
from preprocess.windows.cutting import cut_windows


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
    windows = cut_windows(np.array([length] * 2), np.array([room] * 2), stride, np.ones(2, bool))
    spans = slide(length, room, stride)
    assert list(map(range, windows.first, windows.first + windows.size)) == spans * 2
    owned = list(map(range, windows.owned_begin, windows.owned_end))
    claims = [(token, span) for span, tokens in zip(spans * 2, owned) for token in tokens]
    assert claims == [(token, owner(token, spans)) for token in range(length)] * 2


def test_too_many_windows_are_refused_before_any_is_made():
    with pytest.raises(UserError, match="--doc_stride"):
        cut_windows(np.full(5000, 10**6, np.int32), np.full(5000, 400), 1, np.ones(5000, bool))
