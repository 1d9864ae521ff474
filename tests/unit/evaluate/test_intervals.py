"""The intervals, held to simulated runs whose true difference is known."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from evaluate.intervals import (
    Scores,
    difference,
    over_examples,
    resample,
    resample_by_scoring,
    t_quantile,
)
from evaluate.tally import Tally

TRIALS, EXAMPLES, RESAMPLES = 1000, 100, 100
GAIN = 0.05


def accuracy(sums):
    return {"score": 100 * sums[..., 0] / sums[..., 1]}


def f1(sums):
    return {"score": 100 * 2 * sums[..., 0] / (sums[..., 1] + sums[..., 2])}


def right_or_wrong(right, positive):
    return Tally(np.stack([right, np.ones_like(right)], axis=1), accuracy)


def confusion(right, positive):
    """F1 is no mean over examples. With half of them positive, its true value is the accuracy."""
    return Tally(np.stack([right & positive, right == positive, positive], axis=1), f1)


def simulated_run(random, examples, skill, seeds, spread, luck, count):
    """The true score is 100 * skill. With no `spread` and no `luck`, all seeds answer alike."""
    difficulty, positive = examples
    # Some examples suit a run's settings whatever its seed, and some fall by a seed's luck.
    difficulty = np.where(random.rand(EXAMPLES) < 0.3, random.rand(EXAMPLES), difficulty)
    by_seed = np.where(
        random.rand(seeds, EXAMPLES) < luck, random.rand(seeds, EXAMPLES), difficulty
    )
    right = by_seed < skill + spread * random.randn(seeds, 1)
    return [count(each, positive) for each in right]


def simulate(seeds, spreads, luck, count=right_or_wrong, trials=TRIALS):
    """The intervals of many comparisons, each on new examples and new seeds."""
    random, intervals = np.random.RandomState(7), []
    for _ in range(trials):
        examples = random.rand(EXAMPLES), random.rand(EXAMPLES) < 0.5
        first, second = [
            simulated_run(random, examples, skill, number, spread, luck, count)
            for skill, number, spread in zip((0.55, 0.55 + GAIN), seeds, spreads)
        ]
        both = resample(first + second, RESAMPLES)["score"]  # one call costs half of two
        parts = slice(len(first)), slice(len(first), None)
        runs = [Scores(both.seeds[part], both.resampled[:, part], EXAMPLES) for part in parts]
        intervals.append(difference(*runs).interval)
    return np.array(intervals).T


def coverage(*arguments):
    low, high = simulate(*arguments)
    share = np.mean((low <= 100 * GAIN) & (high >= 100 * GAIN))
    print(f"coverage {share:.1%}")
    return share


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize(
    "spread, luck",
    [
        pytest.param(0, 0, id="no noise"),
        pytest.param(0, 0.3, id="luck only"),
        pytest.param(0.1, 0.3, id="seed noise"),
    ],
)
def test_intervals_cover_the_truth(seeds, spread, luck):
    assert coverage((seeds, seeds), (spread, spread), luck) >= 0.93


@pytest.mark.parametrize("seeds", [(3, 3), (2, 5)], ids=str)
def test_they_cover_it_when_one_run_is_much_noisier(seeds):
    assert coverage(seeds, (0.15, 0), 0.1) >= 0.93


@pytest.mark.parametrize("spread, luck", [(0, 0), (0.1, 0.3)], ids=["no noise", "seed noise"])
def test_they_cover_it_for_a_score_that_is_no_mean(spread, luck):
    assert coverage((5, 5), (spread, spread), luck, confusion) >= 0.93


def test_they_are_little_wider_than_if_the_true_spread_were_known():
    low, high = simulate((5, 5), (0.02, 0.02), 0.3, trials=300)
    ideal = 2 * 1.96 * np.std((low + high) / 2)
    assert np.mean(high - low) < 1.25 * ideal


@pytest.mark.parametrize(
    "freedom, tabled", [(1, 12.706), (2, 4.303), (4, 2.776), (30, 2.042), (10**6, 1.960)]
)
def test_t_is_as_in_the_tables(freedom, tabled):
    assert t_quantile(freedom) == pytest.approx(tabled, abs=5e-4)


def test_without_examples_the_interval_is_welchs():
    found = difference(Scores(np.array([1.0, 2, 3])), Scores(np.array([5.0, 6, 7])))
    margin = 2.7764 * (2 / 3) ** 0.5
    assert found.allows_for == ("seeds",)
    assert found.interval == pytest.approx((4 - margin, 4 + margin), abs=1e-3)


def test_with_one_seed_it_is_the_paired_interval_over_examples():
    before = np.arange(3000) % 2 == 0
    after = before | (np.arange(3000) % 10 == 1)
    found = difference(*(resample([right_or_wrong(x, None)])["score"] for x in (before, after)))
    margin = 1.96 * 100 * (0.1 * 0.9 / 3000) ** 0.5
    assert found.allows_for == ("examples",)
    assert found.interval == pytest.approx((10 - margin, 10 + margin), abs=0.05 * margin)


def test_with_neither_there_is_no_interval():
    assert difference(Scores(np.array([1.0])), Scores(np.array([3.0]))) == (2.0, None, ())


def test_a_score_that_is_no_mean_is_resampled_whole():
    random = np.random.RandomState(1)
    right, positive = random.rand(2, 400) < [[0.8], [0.2]]
    scores = resample([confusion(right, positive)])["score"]
    counts = confusion(right, positive).amounts
    left_out = f1(counts.sum(axis=0) - counts)["score"]
    assert scores.seeds == pytest.approx([f1(counts.sum(axis=0))["score"]])
    assert scores.resampled.std() == pytest.approx(399**0.5 * left_out.std(), rel=0.1)  # jackknife


def correlated(count, slope, seed=0):
    random = np.random.RandomState(seed)
    gold = random.randn(count)
    return gold, slope * gold + random.randn(count)


def pearson(gold, predicted, axis=-1):
    return 100 * stats.pearsonr(gold, predicted, axis=axis)[0]


def by_scoring(gold, *seeds, resamples=None):
    def score(predicted, at):
        return {"score": 100 * np.corrcoef(gold[at], predicted[at])[0, 1]}

    scorers = [partial(score, predicted) for predicted in seeds]
    return resample_by_scoring(scorers, len(gold), resamples)["score"]


def test_scoring_anew_gives_what_the_tally_gives_on_the_same_draws():
    right, positive = np.random.RandomState(1).rand(2, 3000) < [[0.8], [0.2]]

    def score(at):
        return f1(confusion(right[at], positive[at]).amounts.sum(axis=0))

    tallied = resample([confusion(right, positive)])["score"]
    found = resample_by_scoring([score], 3000)["score"]
    assert found.resampled == pytest.approx(tallied.resampled[:333])


@pytest.mark.parametrize("slope", [-3, 0, 0.7])
def test_a_correlations_interval_is_scipys(slope):
    gold, predicted = correlated(60, slope)
    theirs = stats.bootstrap(
        (gold, predicted), pearson, paired=True, method="percentile", random_state=1
    ).confidence_interval
    width = theirs.high - theirs.low
    assert over_examples(by_scoring(gold, predicted)) == pytest.approx(theirs, abs=0.1 * width)


def test_the_difference_of_two_correlations_is_paired_as_in_scipy():
    gold, before = correlated(200, 0.5)
    after = before + 0.2 * gold
    error = stats.bootstrap(
        (gold, before, after),
        lambda x, a, b, axis: pearson(x, b, axis) - pearson(x, a, axis),
        paired=True,
        method="percentile",
        random_state=1,
    ).standard_error
    found = difference(by_scoring(gold, before), by_scoring(gold, after))
    assert found.value == pytest.approx(pearson(gold, after) - pearson(gold, before))
    assert found.interval[1] - found.value == pytest.approx(stats.t.ppf(0.975, 199) * error, 0.1)


@pytest.mark.filterwarnings("error")
def test_resamples_without_a_score_are_left_out():
    gold = np.array([0.0, 0, 0, 0, 1, 1])  # about one draw in eleven has only one label
    seeds = gold + np.random.RandomState(0).randn(4, 6)
    runs = by_scoring(gold, *seeds[:2]), by_scoring(gold, *seeds[2:])
    assert np.isnan(runs[0].resampled).any()
    found = difference(*runs)
    assert found.allows_for == ("seeds", "examples") and np.isfinite(found.interval).all()
    assert np.isfinite(over_examples(by_scoring(gold, seeds[0]))).all()


def test_a_score_that_raises_on_a_resample_is_left_out_too():
    values = np.array([0.0, 0, 0, 1, 2])
    scores = resample_by_scoring([lambda at: {"score": 1 / float(values[at].sum())}], 5)["score"]
    assert np.isnan(scores.resampled).any() and np.isfinite(over_examples(scores)).all()


def test_a_score_that_is_undefined_or_never_varies_has_no_interval():
    gold, predicted = correlated(30, 1)
    undefined = by_scoring(gold, np.ones(30), np.ones(30))
    assert undefined.resampled is None
    assert difference(by_scoring(gold, predicted, -predicted), undefined).interval is None
    assert over_examples(by_scoring(gold, gold)) is None
