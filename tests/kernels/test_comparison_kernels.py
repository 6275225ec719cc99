"""The kernels of COMPARE and ASSOCIATE, on seeded random matrices."""

import tracemalloc
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import cosines, unit
from pytest import approx
from scipy.stats import chisquare

from bertql.kernels import arrangement, cka, permutation, set_distances
from bertql.kernels.arrangement import RankedCosines
from bertql.kernels.permutation import PermutationTest
from bertql.kernels.set_distances import Grouped, Means

SEEDS = st.integers(0, 1000)


def matrix(values):
    return cka.Matrix(values.astype(np.float32).__getitem__, *values.shape)


def related(seed, rows):
    x, noise = np.random.default_rng(seed).normal(size=(2, rows, 6)).astype(np.float32).astype(float)
    return x + 1, (x + noise)[:, :4] + 0.5


def weighted_cka(x, y, weights):
    x, y = ((one - np.average(one, axis=0, weights=weights)) * np.sqrt(weights)[:, None] for one in (x, y))
    return np.linalg.norm(x.T @ y) ** 2 / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y)


def slopes(statistic, rows):
    """Numerically, the change with each row's share of the weight."""
    steps = 1e-5 * np.eye(rows)
    return np.array([statistic(1 + step) - statistic(1 - step) for step in steps]) * rows / 2e-5


@given(SEEDS, st.integers(3, 60), st.sampled_from([1 << 29, 500, 1]), st.sampled_from([1e-9, 1, 1e12]))
def test_cka_is_the_same_by_every_path_and_at_any_scale(seed, rows, held_bytes, scale):
    lefts, rights = zip(*(related(seed + layer, rows) for layer in range(3)), strict=True)
    expected = [weighted_cka(x, y, np.ones(rows)) for x, y in product(lefts, rights)]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"HELD_BYTES": held_bytes, "_TILE_ROWS": 7, "_BLOCK_ROWS": 11}.items():
            patch.setattr(cka, name, value)
        pairs = list(product([matrix((x + 100) * scale) for x in lefts], map(matrix, rights)))
        assert cka.linear_cka(pairs) == approx(expected, abs=1e-4)


@pytest.mark.parametrize("rows", [5, 500])
def test_equal_rows_have_no_cka_or_rsa(rows):
    same, other = np.full((rows, 6), 0.1), related(0, rows)[0]
    assert np.isnan(cka.linear_cka([(matrix(same), matrix(other))])).all()
    assert np.isnan(cka.cka_influences(matrix(same), matrix(other))).all()
    assert np.isnan(arrangement.rsa_influences(RankedCosines(same), RankedCosines(other))).all()


def test_cka_holds_no_more_for_more_rows():
    block = np.random.default_rng(0).normal(size=(4096, 32)).astype(np.float32)

    def peak(blocks):
        tracemalloc.start()
        cka.linear_cka([tuple(cka.Matrix(lambda _: block, blocks * len(block), 32) for _ in "xy")])
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(100) < 1.1 * peak(4)


def test_influences_are_the_derivatives_of_the_weighted_measures():
    (x, y), z = related(0, 15), related(1, 9)[0]
    x[3], (first, second) = x[2], np.triu_indices(15, 1)  # ties

    def rsa(weights):
        of_pairs, pairs = weights[first] * weights[second], (cosines(one, one)[first, second] for one in (x, y))
        ranks = [np.sign((own[:, None] - own).round(11)) @ of_pairs for own in pairs]
        covariance = np.cov(ranks, aweights=of_pairs)
        return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])

    assert arrangement.rsa_influences(RankedCosines(x), RankedCosines(y)) == approx(slopes(rsa, 15), abs=1e-6)
    assert cka.cka_influences(matrix(x), matrix(y)) == approx(slopes(lambda w: weighted_cka(x, y, w), 15), abs=1e-4)
    a, b = (Grouped(one.__getitem__, [np.arange(len(one))]) for one in (x, z))
    influences = set_distances.influences(a, Means.of(a), Means.of(b))
    for name, distance in {
        "apd": lambda weights: 1 - np.average(cosines(x, z).mean(axis=1), weights=weights),
        "prt": lambda weights: 1 - unit(weights @ x) @ unit(z.mean(axis=0)),
    }.items():
        (own,) = influences[name]
        assert own - own.mean() == approx(slopes(distance, 15), abs=1e-6)


def test_neighbours_do_not_depend_on_the_blocks(monkeypatch):
    monkeypatch.setattr(arrangement, "_BLOCK_ROWS", 7)
    x = related(0, 40)[0]
    expected = np.argsort(3 * np.eye(40) - cosines(x, x), axis=1)[:, :10]
    assert np.array_equal(arrangement.nearest_neighbours(matrix(x).read, 40, 10), expected)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=6), st.lists(st.integers(-3, 3), min_size=1, max_size=6))
def test_the_exact_p_counts_ties(first, second):
    expected = np.mean([sum(split) >= sum(first) for split in combinations(first + second, len(first))])
    test = PermutationTest(len(first), len(second), 0)
    assert test.p_greater(np.array(first) / 10, np.array(second) / 10) == approx(expected)


@pytest.mark.parametrize(("members", "size"), [(10, 5), (11, 3), (17, 1), (9, 4)])
def test_random_splits_are_uniform(monkeypatch, members, size):
    monkeypatch.setattr(permutation, "_MASK_BYTES", 230_001)
    bits = 2.0 ** np.arange(members)
    test = PermutationTest(size, members - size, 0)
    sums = test.random_sums(bits)
    assert np.array_equal(sums, test.random_sums(bits))
    drawn, counts = np.unique(sums, return_counts=True)
    assert drawn.tolist() == sorted(map(sum, combinations(bits, size)))
    assert chisquare(counts).pvalue > 0.001


def test_a_drawn_p_is_never_zero():
    assert PermutationTest(9, 10, 0).exact_count == 92_378
    assert PermutationTest(10, 10, 0).exact_count is PermutationTest(50_000, 50_000, 0).exact_count is None
    assert PermutationTest(600, 3, 0).p_greater(np.ones(600), np.zeros(3)) == 1e-5
