import numpy as np
import oracle
import plain_alignment
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from bertql.kernels.alignment import ALIGNERS, cosine_matrix, error_rate_of, itermax

SEEDS = st.integers(0, 2**32 - 1)


def pairs(links):
    return list(zip(*(side.tolist() for side in links), strict=True))


@pytest.mark.parametrize("method", ALIGNERS)
@given(SEEDS, st.integers(1, 6), st.integers(1, 6))
def test_an_aligner_gives_its_definition_in_reading_order_and_either_way_round(method, seed, rows, columns):
    cosines = np.random.default_rng(seed).uniform(-1, 1, (rows, columns))
    expected = getattr(plain_alignment, method)(cosines)
    assert pairs(ALIGNERS[method](cosines)) == sorted(expected)
    assert pairs(ALIGNERS[method](cosines.T)) == sorted((j, i) for i, j in expected)


@pytest.mark.parametrize("method", ["argmax", "itermax"])
@given(SEEDS, st.integers(1, 40), st.integers(1, 40))
def test_of_equal_vectors_the_first_is_the_nearest(method, seed, rows, columns):
    random = np.random.default_rng(seed)
    words = random.normal(size=(12, 96)).astype(np.float32)
    source, target = random.integers(0, 6, rows), random.integers(6, 12, columns)
    expected = oracle.cosines(words.astype(float), words.astype(float))[np.ix_(source, target)]
    cosines = cosine_matrix(words[source], words[target])
    assert np.allclose(cosines, expected, rtol=0, atol=1e-11)
    assert pairs(ALIGNERS[method](cosines)) == sorted(getattr(plain_alignment, method)(expected))


def test_itermax_prefers_a_token_without_a_link_unless_another_is_much_nearer():
    close = np.array([[0.9, 0, 0], [0.8, 0.7, 0], [0, 0, 0.9]])
    far = np.array([[0.9, 0, 0], [0.8, 0.5, 0], [0, 0, 0.9]])
    assert pairs(itermax(close)) == [(0, 0), (1, 1), (2, 2)]
    assert pairs(itermax(far)) == [(0, 0), (1, 0), (2, 2)]


def test_a_zero_vector_has_cosine_zero():
    assert cosine_matrix(np.array([[0, 0], [3, 4]]), np.array([[6, 8]])).tolist() == [[0], [1]]


def test_the_error_rate_is_of_all_the_drawn_lines_together():
    statistic = error_rate_of(*np.array([[3, 0], [1, 0], [0, 2], [1, 2]]))
    assert statistic(np.array([[1.0, 1], [2, 0], [0, 0]])) == approx([5 / 12, 1 / 8, np.nan], nan_ok=True)
