"""Find the best spans of one passage, exactly, without scoring every pair of tokens."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

import numpy as np


class Window(NamedTuple):
    """The model's outputs for one window.

    `logits` is [length, 2], start and end, special tokens included. A span may start at the
    `owned` positions. `offsets` has the character range of each position from the first owned one
    to the last of the passage, which are those where a span may end. `verdicts` are the scores of
    yes and no, from a model that has them.
    """

    logits: np.ndarray
    owned: range
    offsets: np.ndarray
    verdicts: np.ndarray = np.empty(0)


def ranked_spans(
    windows: Sequence[Window], max_ans_length: int, expected: int
) -> Iterator[tuple[int, int, float]]:
    """Yield (start character, end character, score) of every valid span, best first.

    Of equal scores the earlier comes first, then the shorter. The logits must be finite. Only the
    `expected` best are worked out at first, and more if the caller keeps asking.
    """
    windows = [window for window in windows if window.owned]
    if not windows:
        return
    reach = min(max_ans_length, max(len(window.offsets) for window in windows))
    starts, ends, offsets = _side_by_side(windows, reach)
    best_by_start = starts + _running_max(ends, reach)
    ranked_starts = np.argsort(-best_by_start, kind="stable")
    done, count = 0, expected
    while True:
        # The `count` best spans all begin at one of the `count` best starts.
        rows = ranked_starts[:count]
        floor = best_by_start[rows[-1]] if len(rows) == count else -np.inf
        first, last, scores = _spans_from(np.sort(rows), starts, ends, reach, floor)
        best = np.argsort(-scores, kind="stable")[done:count]
        yield from zip(
            offsets[first[best], 0].tolist(), offsets[last[best], 1].tolist(), scores[best].tolist()
        )
        if len(scores) < count:
            return
        done, count = count, 4 * count


def windows_outside(windows: Sequence[Window], ranges: Sequence[tuple[int, int]]) -> list[Window]:
    """Cut the windows into their runs of tokens that touch none of the character `ranges`."""
    firsts, lasts = np.array(ranges, np.int64).reshape(-1, 2).T
    parts = []
    for window in windows:
        taken = ((window.offsets[:, :1] < lasts) & (firsts < window.offsets[:, 1:])).any(axis=1)
        edges = np.flatnonzero(np.diff(np.r_[True, taken, True])).tolist()
        for first, stop in zip(edges[::2], edges[1::2]):
            owned = window.owned[first:stop]
            if owned:
                parts.append(Window(window.logits, owned, window.offsets[first:stop]))
    return parts


def _side_by_side(
    windows: Sequence[Window], reach: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lay the windows' start logits, end logits and offsets in one row each.

    Each window gets its owned positions and `reach - 1` more, so no span runs into the next one.
    Where a span may not start or end, the logit is minus infinity.
    """
    size = sum(len(window.owned) + reach - 1 for window in windows)
    starts, ends = np.full((2, size), -np.inf)
    offsets = np.zeros((size, 2), np.int64)
    at = 0
    for window in windows:
        room = len(window.owned) + reach - 1
        usable = min(room, len(window.offsets))
        logits = window.logits[window.owned.start :]
        starts[at : at + len(window.owned)] = logits[: len(window.owned), 0]
        ends[at : at + usable] = logits[:usable, 1]
        offsets[at : at + usable] = window.offsets[:usable]
        at += room
    return starts[: size - reach + 1], ends, offsets


def _running_max(values: np.ndarray, width: int) -> np.ndarray:
    """Take the maximum of every `width` values in a row, in about log2(width) passes."""
    covered = 1
    while covered < width:
        shift = min(covered, width - covered)
        values = np.maximum(values[:-shift], values[shift:])
        covered += shift
    return values


def _spans_from(
    rows: np.ndarray, starts: np.ndarray, ends: np.ndarray, reach: int, floor: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return first slot, last slot and score of the spans from `rows` that reach `floor`."""
    scores = starts[rows, None] + ends[rows[:, None] + np.arange(reach)]  # [rows, reach]
    kept = np.flatnonzero((scores >= floor) & (scores > -np.inf))
    first = rows[kept // reach]
    return first, first + kept % reach, scores.ravel()[kept]
