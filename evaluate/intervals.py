"""Intervals for one seed's score, and for the difference between two runs' mean scores.

Two things are left to chance: the seeds, and the examples that both runs were scored on. A
bootstrap measures the second well, but a handful of seeds needs Student's t.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple, Sequence

import numpy as np

from evaluate.tally import Tally

LEVEL = 0.95
RESAMPLES = 2000
_DRAWS_AT_ONCE = 1 << 21


class Scores(NamedTuple):
    """What each seed of one run scored on one metric."""

    seeds: np.ndarray  # [seeds]
    resampled: np.ndarray | None = None  # [resamples, seeds], on the same draws in every run
    examples: int = 0


class Difference(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    allows_for: tuple[str, ...]  # of "seeds" and "examples"


def resample(seeds: Sequence[Tally], resamples: int = RESAMPLES) -> dict[str, Scores]:
    """Score each seed on examples drawn with replacement. Their number alone fixes the draws."""
    by_seed = [tally.by_example() for tally in seeds]
    counts = np.concatenate(by_seed, axis=1)
    examples, random = len(counts), np.random.RandomState(0)
    sums = [counts.sum(axis=0, keepdims=True)]
    at_once = max(1, _DRAWS_AT_ONCE // examples)
    for done in range(0, resamples, at_once):
        draws = random.randint(examples, size=(min(at_once, resamples - done), examples))
        draws += examples * np.arange(len(draws))[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        sums.append(times_drawn.astype(float) @ counts)
    ends = np.cumsum([each.shape[1] for each in by_seed])
    parts = np.split(np.concatenate(sums), ends[:-1], axis=1)
    scored = [tally.rates(part) for tally, part in zip(seeds, parts)]
    columns = {name: np.stack([each[name] for each in scored], axis=1) for name in scored[0]}
    return {name: Scores(rows[0], rows[1:], examples) for name, rows in columns.items()}


def over_examples(scores: Scores) -> tuple[float, float]:
    """Where one seed's score, of at most 100, would lie with endless examples of the same kind.

    This is Wilson's interval with the bootstrap's variance, so that it suits any score. The
    bootstrap alone would take ten right answers out of ten for certainty.
    """
    assert scores.resampled is not None
    z = t_quantile(10**6)
    pull = z**2 / scores.examples
    centre = (scores.seeds.item() + 50 * pull) / (1 + pull)
    margin = math.hypot(z * scores.resampled.std(ddof=1), 50 * pull) / (1 + pull)
    floor = min(0.0, float(scores.resampled.min()))  # a correlation can be negative
    return max(floor, centre - margin), min(100.0, centre + margin)


def difference(baseline: Scores, other: Scores) -> Difference:
    """`other` less `baseline`. The interval allows for whatever the scores can tell of."""
    value = float(other.seeds.mean() - baseline.seeds.mean())
    margins = {}
    if min(len(baseline.seeds), len(other.seeds)) > 1:
        margins["seeds"] = _seed_margin(baseline.seeds, other.seeds)
    if baseline.resampled is not None and other.resampled is not None and baseline.examples > 1:
        variance = _example_variance(baseline.resampled, other.resampled, "seeds" in margins)
        margins["examples"] = t_quantile(baseline.examples - 1) * math.sqrt(variance)
    # Each part keeps its own t. Pooling the degrees of freedom would trust a few seeds too much
    # just when they happen to agree.
    margin = math.sqrt(sum(each**2 for each in margins.values()))
    return Difference(value, (value - margin, value + margin) if margins else None, tuple(margins))


@lru_cache(maxsize=None)
def t_quantile(freedom: int) -> float:
    """The t that holds LEVEL of Student's distribution between -t and t."""
    # With t = sqrt(freedom) tan(angle), the density is proportional to cos(angle)^(freedom - 1).
    edges = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(freedom)), 2001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(LEVEL * mass[-1], mass, edges[1:]))


def _seed_margin(first: np.ndarray, second: np.ndarray) -> float:
    a, b = (each.var(ddof=1) / len(each) for each in (first, second))
    if len(first) != len(second):  # Welch's interval is too narrow if the smaller set is noisier
        return math.hypot(
            t_quantile(len(first) - 1) * math.sqrt(a), t_quantile(len(second) - 1) * math.sqrt(b)
        )
    freedom = (len(first) - 1) * (1 + 2 * a * b / (a**2 + b**2) if a * b else 1)  # Welch's
    return t_quantile(int(freedom)) * math.sqrt(a + b)


def _example_variance(first: np.ndarray, second: np.ndarray, beside_seeds: bool) -> float:
    variance = np.var(second.mean(axis=1) - first.mean(axis=1), ddof=1)
    if beside_seeds:
        # One seed's luck with one example shows in the seeds' spread too, and must count once.
        for run in (first, second):
            variance -= (run - run.mean(axis=0)).var(axis=1, ddof=1).mean() / run.shape[1]
    return max(0.0, float(variance))
