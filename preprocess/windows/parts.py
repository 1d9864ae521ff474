"""Split examples into folds or held-out parts. Examples of one `group` always stay together."""

from __future__ import annotations

import hashlib
import unicodedata
from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from typing import NamedTuple, Sequence


class Part(NamedTuple):
    """One of `among` folds, or all the others. Each fold but the last has `share` of the data."""

    among: int
    share: float
    number: int  # from 0
    held_out: bool  # the part itself, and not the rest

    def holds(self, groups: Sequence[str]) -> list[bool]:
        """Say whether each example is in this part. Only its group matters, not order or seed."""
        digests = {group: _digest(group) for group in set(groups)}
        sizes = Counter(digests[group] for group in groups)
        if len(sizes) < self.among:
            raise TooFewGroups(len(sizes))
        shuffled = sorted(sizes)
        edges = self._edges([sizes[digest] for digest in shuffled])
        inside = set(shuffled[edges[self.number] : edges[self.number + 1]])
        return [(digests[group] in inside) == self.held_out for group in groups]

    def _edges(self, sizes: Sequence[int]) -> list[int]:
        """Find each part's first group: the nearest to its share that leaves no part empty."""
        ends, edges = list(accumulate(sizes)), [0]
        middles = [end - size / 2 for end, size in zip(ends, sizes)]
        for number in range(1, self.among):
            nearest = bisect_left(middles, number * self.share * ends[-1])
            edges.append(min(max(nearest, edges[-1] + 1), len(sizes) - self.among + number))
        return [*edges, len(sizes)]


class TooFewGroups(Exception):
    """There are fewer groups than parts. The argument is the number of groups."""


def normalize_text(text: str) -> str:
    """Normalise case, spacing and Unicode form, so that copies of a text compare equal."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _digest(group: str) -> bytes:
    return hashlib.sha256(normalize_text(group).encode("utf-8", "surrogatepass")).digest()
