"""The bootstrap's parts against plain computations, and a quick form of benchmarks/coverage.py."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from bertql.kernels import resampling
from bertql.kernels.intervals import Resamples, holm
from bertql.kernels.resampling import NO_UNIT, Units, draws, resample
from bertql.kernels.statistics import difference_of, mean_of, mean_of_means, restricted, spearman_of


@pytest.fixture
def rates(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.coverage import rates

    return rates


@pytest.mark.parametrize(
    ("world", "units"),
    [("mean, tokens in documents", 30), ("Spearman, words", 60), ("AER, links in documents", 40)],
)
def test_intervals_cover_the_truth_and_equal_systems_are_seldom_told_apart(rates, world, units):
    covered, rejected = rates(world, units, trials=600, resamples=200)
    assert 0.93 <= covered <= 0.97 and 0.025 <= rejected <= 0.075


def test_tokens_drawn_apart_would_not(rates):
    covered, rejected = rates("mean, tokens in documents", 30, trials=100, resamples=200, ignoring_units=True)
    assert covered < 0.8 and rejected > 0.2


def test_weights_are_repeated_items():
    rng = np.random.default_rng(0)
    x, y, weights = rng.integers(5, size=30), rng.normal(size=30), rng.integers(4, size=(5, 30))
    for own, rho, means in zip(
        weights, spearman_of(x, y)(weights), mean_of_means([y[:9], y[9:]])(weights), strict=True
    ):
        assert rho == approx(stats.spearmanr(x.repeat(own), y.repeat(own)).statistic)
        assert means == approx((y[:9].repeat(own[:9]).mean() + y[9:].repeat(own[9:]).mean()) / 2)
    kept = np.array([7, 2, 20, 11, 3])
    assert restricted(spearman_of(x, y), kept, 30)(np.ones((1, 5))) == approx(stats.spearmanr(x[kept], y[kept])[0])


@pytest.mark.parametrize("members", [1, 2])
def test_sums_by_unit_give_what_weights_by_item_do(monkeypatch, members):
    monkeypatch.setattr(resampling, "MOST_UNITS", 64)
    rng = np.random.default_rng(0)
    units, mean = Units.of([list(rng.integers(100, size=(members, 900)))]), mean_of(rng.normal(size=900))
    assert resample(mean, units, 0, 50).values == approx(resample(mean.__call__, units, 0, 50).values)


@pytest.mark.parametrize("count", [40, 50_000])
def test_a_mean_has_students_interval_and_the_paired_t_test(count):
    one, other = np.random.default_rng(1).normal(size=(2, count))
    units, expected = Units.of([[np.arange(count)]]), stats.ttest_rel(one, other)
    slack = 0.25 * stats.sem(one)
    assert resample(mean_of(one), units, 0).interval(0.95) == approx(
        stats.ttest_1samp(one, 0).confidence_interval(), abs=slack
    )
    *bounds, p_value = resample(difference_of(mean_of(one), mean_of(other)), units, 0).test(0.95)
    assert bounds == approx(expected.confidence_interval(), abs=slack) and p_value == approx(expected.pvalue, rel=0.15)


def test_pairs_are_as_uncertain_as_their_members():
    rng = np.random.default_rng(0)
    effects, (left, right) = rng.normal(size=200), np.triu_indices(200, 1)
    dense = resample(mean_of(effects[left] + effects[right]), Units.of([[left, right]]), 0)
    assert np.sqrt(dense.variance) == approx(2 * stats.sem(effects), rel=0.06)
    for partners in (np.arange(200, 400), np.arange(200), np.full(200, NO_UNIT)):
        apart = resample(mean_of(effects), Units.of([[np.arange(200), partners]]), 0)
        assert np.sqrt(apart.variance) == approx(stats.sem(effects), rel=0.08)


def test_a_perfect_score_has_the_exact_binomial_bound():
    units = Units.of([[np.arange(30).repeat(4)]])
    assert resample(mean_of(np.ones(120, bool)), units, 0).interval(0.95) == approx(
        stats.binomtest(30, 30).proportion_ci()
    )
    assert resample(mean_of(np.zeros(120, bool)), units, 0).interval(0.9) == approx(
        stats.binomtest(0, 30).proportion_ci(0.9)
    )


def test_biased_resamples_give_an_interval_around_the_estimate():
    values = np.random.default_rng(0).normal(0.8, 0.01, 2000)
    assert Resamples(0.7, values, 1000).interval(0.95) == approx((0.68, 0.72), abs=0.002)


def test_rounding_is_no_difference_and_a_steady_one_is_no_certainty():
    assert Resamples(1e-8, np.full(200, 1e-8), 99).test(0.95)[2] == 1
    assert Resamples(1, np.ones(200), 9).test(0.95) == (1, 1, stats.binomtest(10, 10).pvalue)


def test_holm():
    assert holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9])) == approx([0.09, np.nan, 0.04, 0.09, 0.9], nan_ok=True)


def test_each_stratum_keeps_its_size():
    counts = np.concatenate(list(draws(np.array([3, 1, 10]), 25, 10, seed=0)))
    assert np.add.reduceat(counts, [0, 3, 4], axis=1).tolist() == [[3, 1, 10]] * 25


def test_memory_does_not_grow_with_resamples_times_items():
    peaks = []
    for count in (10_000, 100_000):
        mean, units = mean_of(np.arange(count) % 3 == 0), Units.of([[np.arange(count)]])
        resampling._counts.cache_clear()
        tracemalloc.start()
        resample(mean, units, 0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0] < 30e6
