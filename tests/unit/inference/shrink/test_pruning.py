"""The arithmetic of pruning, against numpy's least squares."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc.inference.shrink.pruning import Moments, Ranking, allocate, rank_units, refit, sizes_of


def correlated_units(seed, tokens=4000, count=16):
    random = np.random.RandomState(seed)
    mixing = np.eye(count) + 0.3 * random.normal(size=(count, count))
    units = random.normal(size=(tokens, count)) @ mixing + random.normal(size=count)
    return units, random.normal(size=(count, 5)), random.uniform(0.1, 2, tokens)


def moments_of(weights, units, targets=None, centred=True):
    moments = Moments(centred)
    for part in np.array_split(np.arange(len(units)), 3):
        moments.add(weights[part], units[part], None if targets is None else targets[part])
    return moments


def least_squares(weights, units, targets, intercept=True):
    """The fitted values."""
    design = np.column_stack([units, np.ones(len(units))]) if intercept else units
    root = np.sqrt(weights)[:, None]
    return design @ np.linalg.lstsq(design * root, targets * root, rcond=None)[0]


@pytest.mark.parametrize("head_size", [None, 4])
@pytest.mark.parametrize("seed", range(3))
def test_the_loss_at_each_size_is_that_of_the_best_refit(seed, head_size):
    units, kernel, weights = correlated_units(seed)
    metric = np.random.RandomState(seed).normal(size=(5, 5))
    covariance = moments_of(weights, units).covariance()
    ranking = rank_units(covariance, kernel, metric @ metric.T, head_size)
    assert sorted(ranking.order) == list(range(16))
    for size, loss in zip(ranking.sizes, ranking.losses):
        kept = ranking.kept(size)
        errors = (least_squares(weights, units[:, kept], units @ kernel) - units @ kernel) @ metric
        expected = np.average(np.square(errors).sum(axis=1), weights=weights)
        assert loss == pytest.approx(expected, rel=0.2, abs=1e-6)  # the ridge adds a little
        assert not head_size or len(set(kept // head_size)) == size // head_size


def test_a_small_variance_round_a_large_mean_survives_float32():
    units, _, weights = correlated_units(0)
    found = moments_of(np.float32(weights), np.float32(units / 100 + 50)).covariance()
    np.testing.assert_allclose(1e4 * found, np.cov(units.T, aweights=weights), atol=0.01)


def test_a_copy_of_another_unit_goes_first_however_large():
    units, kernel, weights = correlated_units(0)
    units[:, 3], kernel[[3, 9]] = units[:, 9], 3 * kernel[[3, 9]]
    ranking = rank_units(moments_of(weights, units).covariance(), kernel, np.eye(5), None)
    kept = ranking.kept(ranking.sizes[1])
    assert len({3, 9} & set(kept)) == 1


@pytest.mark.parametrize("centred", [True, False])
def test_a_refit_is_weighted_least_squares(centred):
    units, kernel, weights = correlated_units(1)
    targets, few = units @ kernel + 3, units[:, :6]
    fitted, bias = refit(moments_of(weights, few, targets, centred), kernel[:6])
    expected = least_squares(weights, few, targets, intercept=centred)
    np.testing.assert_allclose(few @ fitted + bias, expected, atol=0.01 * np.abs(expected).max())
    assert centred or not bias.any()


def test_a_refit_on_no_weight_at_all_keeps_the_kernel():
    units, kernel, weights = correlated_units(2)
    fitted, _ = refit(moments_of(0 * weights, units, units @ kernel), kernel)
    np.testing.assert_allclose(fitted, kernel, rtol=1e-5)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=4), st.floats(0, 1), st.integers(0, 99))
def test_an_allocation_fits_its_budget(counts, share, seed):
    random = np.random.RandomState(seed)
    listed = [sizes_of(count, None) for count in counts]
    rankings = [Ranking(np.arange(x[0]), x, np.cumsum(random.rand(len(x)))) for x in listed]
    costs = random.randint(1, 9, len(counts))
    least, most = costs @ [x[-1] for x in listed], costs @ counts
    budget = least + share * (most - least)
    sizes = allocate(rankings, costs, budget)
    assert costs @ sizes <= budget
    assert all(size in options for size, options in zip(sizes, listed))
    assert share < 1 or sizes == counts


def test_the_block_that_loses_least_is_cut():
    sizes = np.array([4, 3, 2, 1])
    dear, cheap = (Ranking(np.arange(4), sizes, x * np.arange(4.0)) for x in (10, 1))
    assert allocate([dear, cheap], np.ones(2), 6) == [4, 2]
    assert allocate([dear, cheap], np.array([100.0, 1]), 304) == [3, 4]
