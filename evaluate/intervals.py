"""Confidence intervals for one seed's score, and for the difference between two runs' means.

There are two sources of noise: the seeds, and the examples that both runs were scored on. A
bootstrap measures the second well, but a handful of seeds needs Student's t.
"""

from __future__ import annotations

import math
import warnings
from functools import lru_cache
from numbers import Real
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from evaluate.tally import Tally
from mrc_base.errors import UserError

LEVEL = 0.95
RESAMPLES = 2000
_DRAWS_AT_ONCE = 1 << 21
# Scoring every resample again is slow, so there are fewer of them, and fewer still of a large set.
_FEWEST_RESCORED, _MOST_RESCORED, _EXAMPLES_RESCORED = 200, 500, 1_000_000


class Scores(NamedTuple):
    """The scores of each seed of one run on one metric."""

    seeds: np.ndarray  # [seeds]
    resampled: np.ndarray | None = None  # [resamples, seeds], on the same draws in every run
    examples: int = 0
    is_rate: bool = True  # it comes from a `Tally`. Any other may be NaN on some resamples.


class Difference(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    allows_for: tuple[str, ...]  # of "seeds" and "examples"


def resample(seeds: Sequence[Tally], resamples: int = RESAMPLES) -> dict[str, Scores]:
    """Bootstrap each seed's scores. Runs with as many examples get the same draws."""
    by_seed = [tally.by_example() for tally in seeds]
    counts = np.concatenate(by_seed, axis=1)
    examples = len(counts)
    sums = [counts.sum(axis=0, keepdims=True)]
    for draws in _draws(examples, resamples):
        draws += examples * np.arange(len(draws))[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        sums.append(times_drawn.astype(float) @ counts)
    ends = np.cumsum([each.shape[1] for each in by_seed])
    parts = np.split(np.concatenate(sums), ends[:-1], axis=1)
    scored = [tally.rates(part) for tally, part in zip(seeds, parts)]
    columns = {name: np.stack([each[name] for each in scored], axis=1) for name in scored[0]}
    return {name: Scores(rows[0], rows[1:], examples) for name, rows in columns.items()}


def resample_by_scoring(
    seeds: Sequence[Callable[[Sequence[int]], Mapping[str, object]]],
    examples: int,
    resamples: int | None = None,
) -> dict[str, Scores]:
    """Bootstrap scores that are no rates of sums, such as correlations, on `resample`'s draws.

    Each seed's function scores the examples at the given indices, which may repeat. A resample
    may have no score, as when all its labels are equal. A metric that lacks one on half of them
    or more is not bootstrapped.
    """
    if resamples is None:
        resamples = max(_FEWEST_RESCORED, min(_MOST_RESCORED, _EXAMPLES_RESCORED // examples))
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # of constant input, which is not the user's data
        scored = [[score(range(examples)) for score in seeds]] + [
            [_scores_if_defined(score, draw.tolist()) for score in seeds]
            for draws in _draws(examples, resamples)
            for draw in draws
        ]
    found = {}
    for name in scored[0][0]:
        rows = np.array([[_finite_or_nan(each.get(name)) for each in row] for row in scored])
        usable = 2 * _defined(rows[1:]).sum() > resamples
        found[name] = Scores(rows[0], rows[1:] if usable else None, examples, is_rate=False)
    return found


def over_examples(scores: Scores) -> tuple[float, float] | None:
    """Compute an interval for one seed's score over the choice of examples, if there is one.

    A rate gets Wilson's interval with the bootstrap's variance: the bootstrap alone would take ten
    right answers out of ten for certainty. Any other score has no known scale, and gets the
    bootstrap's percentiles, unless they are equal.
    """
    if scores.resampled is None:
        return None
    if not scores.is_rate:
        tails = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
        low, high = np.nanquantile(scores.resampled, tails).tolist()
        return None if math.isclose(low, high) else (low, high)
    z = t_quantile(10**6)
    pull = z**2 / scores.examples
    centre = (scores.seeds.item() + 50 * pull) / (1 + pull)
    margin = math.hypot(z * scores.resampled.std(ddof=1), 50 * pull) / (1 + pull)
    floor = min(0.0, float(scores.resampled.min()))  # a correlation can be negative
    return max(floor, centre - margin), min(100.0, centre + margin)


def difference(baseline: Scores, other: Scores) -> Difference:
    """Subtract `baseline` from `other`, with an interval over the noise that can be measured."""
    value = float(other.seeds.mean() - baseline.seeds.mean())
    if math.isnan(value):  # a seed has no score
        return Difference(value, None, ())
    margins = {}
    if min(len(baseline.seeds), len(other.seeds)) > 1:
        margins["seeds"] = _seed_margin(baseline.seeds, other.seeds)
    if baseline.resampled is not None and other.resampled is not None and baseline.examples > 1:
        kept = _defined(baseline.resampled) & _defined(other.resampled)
        pair = baseline.resampled[kept], other.resampled[kept]
        if kept.sum() > 1:
            variance = _example_variance(*pair, with_seeds="seeds" in margins)
            margins["examples"] = t_quantile(baseline.examples - 1) * math.sqrt(variance)
    # Each part keeps its own t. Pooling the degrees of freedom would trust a few seeds too much
    # just when they happen to agree.
    margin = math.sqrt(sum(each**2 for each in margins.values()))
    return Difference(value, (value - margin, value + margin) if margins else None, tuple(margins))


@lru_cache(maxsize=None)
def t_quantile(freedom: int) -> float:
    """Return the t that holds LEVEL of Student's distribution between -t and t."""
    # With t = sqrt(freedom) tan(angle), the density is proportional to cos(angle)^(freedom - 1).
    edges = np.linspace(0, min(math.pi / 2, 10 / math.sqrt(freedom)), 2001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(LEVEL * mass[-1], mass, edges[1:]))


def _draws(examples: int, resamples: int) -> Iterator[np.ndarray]:
    """Yield [some resamples, examples] of indices. They depend only on the number of examples."""
    random, at_once = np.random.RandomState(0), max(1, _DRAWS_AT_ONCE // examples)
    for done in range(0, resamples, at_once):
        yield random.randint(examples, size=(min(at_once, resamples - done), examples))


def _scores_if_defined(
    score: Callable[[Sequence[int]], Mapping[str, object]], indices: Sequence[int]
) -> Mapping[str, object]:
    try:
        return score(indices)
    except (ArithmeticError, ValueError, UserError):
        return {}


def _finite_or_nan(score: object) -> float:
    return float(score) if isinstance(score, Real) and math.isfinite(score) else math.nan


def _defined(resampled: np.ndarray) -> np.ndarray:
    """Mask the resamples on which every seed has a score."""
    return np.asarray(np.isfinite(resampled).all(axis=1))


def _seed_margin(first: np.ndarray, second: np.ndarray) -> float:
    a, b = (each.var(ddof=1) / len(each) for each in (first, second))
    if len(first) != len(second):  # Welch's interval is too narrow if the smaller set is noisier
        return math.hypot(
            t_quantile(len(first) - 1) * math.sqrt(a), t_quantile(len(second) - 1) * math.sqrt(b)
        )
    freedom = (len(first) - 1) * (1 + 2 * a * b / (a**2 + b**2) if a * b else 1)  # Welch's
    return t_quantile(int(freedom)) * math.sqrt(a + b)


def _example_variance(first: np.ndarray, second: np.ndarray, with_seeds: bool) -> float:
    variance = np.var(second.mean(axis=1) - first.mean(axis=1), ddof=1)
    if with_seeds:
        # One seed's luck with one example shows in the seeds' spread too, and must count once.
        for run in (first, second):
            variance -= (run - run.mean(axis=0)).var(axis=1, ddof=1).mean() / run.shape[1]
    return max(0.0, float(variance))
