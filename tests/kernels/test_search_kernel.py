import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertql.kernels import search
from bertql.kernels.geometry import unit
from bertql.kernels.search import Block, Queries, Ranks, TopK, paired_products, scan


def blocks_of(targets, size):
    return (Block.of(start, targets[start : start + size]) for start in range(0, len(targets), size))


def searched(queries, targets, k, answers, block_rows, excluded=None):
    top = TopK(len(queries), k)
    ranks = Ranks(answers, paired_products(queries, targets, np.arange(len(queries)), answers))
    scan([Queries(queries, [top, ranks])], blocks_of(targets, block_rows), excluded)
    return top, ranks


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 45), st.integers(1, 41), st.integers(1, 9))
def test_top_and_rank_equal_a_stable_sort_for_any_tiling(seed, size, k, block_rows, query_rows):
    random = np.random.default_rng(seed)
    queries, targets = (random.integers(-2, 3, (rows, 3)).astype(np.float32) for rows in (8, size + 1))
    own = random.integers(0, size + 1, 8)
    answers = (own + random.integers(1, size + 1, 8)) % (size + 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "QUERY_ROWS", query_rows)
        top, ranks = searched(queries, targets, k, answers, block_rows, (np.arange(8), own))
    for row, scores in enumerate(queries @ targets.T):
        order = [place for place in np.argsort(-scores, kind="stable") if place != own[row]]
        assert top.positions[row].tolist() == (order + [-1] * k)[:k]
        assert ranks.ranks[row] == order.index(answers[row]) + 1


@pytest.mark.parametrize("block_rows", [7, 300])
def test_wide_rows_that_are_equal_or_closer_than_float32_rank_exactly(block_rows):
    random = np.random.default_rng(0)
    distinct = (random.normal(size=768) + 1e-6 * random.normal(size=(20, 768))).astype(np.float32)
    targets, queries = distinct[random.integers(0, 20, 300)], random.normal(size=(3, 768)).astype(np.float32)
    top, ranks = searched(queries, targets, 40, np.array([0, 150, 299]), block_rows)
    for row, query in enumerate(queries.astype(np.float64)):
        order = np.argsort([-math.fsum(query * target) for target in targets], kind="stable").tolist()
        assert top.positions[row].tolist() == order[:40]
        assert ranks.ranks[row] == order.index(ranks.positions[row]) + 1


def test_no_full_score_matrix_is_held():
    random = np.random.default_rng(0)
    queries, targets = (random.normal(size=(rows, 8)).astype(np.float32) for rows in (4096, 16384))
    tracemalloc.start()
    try:
        searched(queries, targets, 10, np.arange(len(queries)), 1024)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * len(queries) * len(targets) / 10


@given(st.integers(0, 999), st.sampled_from([1e-3, 1, 1e3]), st.booleans())
def test_translated_queries_share_a_product_and_rank_as_they_do_alone(seed, distance, is_constant):
    random = np.random.default_rng(seed)
    targets = unit((3 + random.normal(size=(30, 24))).astype(np.float32))[random.integers(0, 30, 90)]
    first = (3 + random.normal(size=(6, 24))).astype(np.float32)
    offset = (distance * random.normal(size=24 if is_constant else (6, 24))).astype(np.float32)
    answers, excluded = random.integers(0, 80, 6), (np.arange(6), np.arange(80, 86))
    variants = []
    for vectors in (first, first + offset, first - first[0]):
        own_scores = paired_products(unit(vectors), targets, np.arange(6), answers)
        variants.append(Queries(unit(vectors), [TopK(6, 3), Ranks(answers, own_scores)], vectors))
    scan(variants, blocks_of(targets, 40), excluded)
    for variant in variants:
        top, ranks = searched(variant.vectors, targets, 3, answers, 90, excluded)
        assert variant.collectors[0].positions.tolist() == top.positions.tolist()
        assert variant.collectors[1].ranks.tolist() == ranks.ranks.tolist()
