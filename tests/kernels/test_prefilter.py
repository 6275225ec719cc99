from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertql.kernels.geometry import unit
from bertql.kernels.prefilter import Prefilter

SHAPES = {
    "isotropic": lambda random, rows, width: random.normal(size=(rows, width)),
    "narrow cone": lambda random, rows, width: 1 + 1e-3 * random.normal(size=(rows, width)),
    "huge dimensions": lambda random, rows, width: random.normal(1, size=(rows, width)) * random.pareto(0.5, width),
    "low rank": lambda random, rows, width: random.normal(size=(rows, 2)) @ random.normal(size=(2, width)),
    "ties and zeros": lambda random, rows, width: (
        random.integers(-1, 2, (9, width))[random.integers(0, 9, rows)] * (random.random((rows, 1)) < 0.7)
    ),
}


def prefilter_of(targets, most_bytes, sample=None):
    blocks = (targets[start : start + 150] for start in range(0, len(targets), 150))
    return Prefilter(targets[::3] if sample is None else sample, blocks, len(targets), most_bytes)


@pytest.mark.parametrize("shape", SHAPES)
@given(st.integers(0, 9999), st.integers(1, 600), st.sampled_from([1, 3, 16, 50]), st.integers(1, 30), st.booleans())
def test_a_shortlist_holds_the_nearest_and_their_ties(shape, seed, rows, width, k, sketched):
    random = np.random.default_rng(seed)
    targets = unit(SHAPES[shape](random, rows, width).astype(np.float32))
    outsiders = unit(random.normal(size=(2, width)).astype(np.float32))
    with patch("bertql.kernels.prefilter._SKETCHING_COST", -100):  # so that sketches are made wherever they can be
        prefilter = prefilter_of(targets, 1e9 * sketched, sample=outsiders if seed % 5 == 0 else None)
    for query in (query for query in (targets[0], -targets[-1], *outsiders) if query.any()):
        scores = np.einsum("ij,j->i", targets, query, dtype=np.float64)
        needed, found = (
            np.flatnonzero(scores >= np.sort(scores)[-k:][0]),
            prefilter.shortlist(query, k, targets.__getitem__),
        )
        assert np.isin(needed, found).all()
        assert (np.diff(found) > 0).all()


@pytest.mark.parametrize(("decay", "most_bytes", "is_sketched"), [(1, 1e9, True), (1, 0, False), (0, 1e9, False)])
def test_sketches_are_made_only_where_they_pay_and_a_shortlist_is_short(decay, most_bytes, is_sketched):
    random = np.random.default_rng(0)
    targets = unit((random.normal(size=(4000, 256)) / np.arange(1, 257) ** decay).astype(np.float32))
    prefilter = prefilter_of(targets, most_bytes)
    assert max(len(prefilter.shortlist(query, 10, targets.__getitem__)) for query in targets[:20]) < len(targets) / 10
    assert (prefilter.nbytes > Prefilter.size(*targets.shape)) == is_sketched
    assert prefilter.nbytes < 0.4 * targets.nbytes


def test_threads_that_share_a_scan_give_one_threads_shortlist(monkeypatch):
    targets = unit(np.random.default_rng(0).normal(size=(9000, 70)).astype(np.float32))
    prefilter = prefilter_of(targets, 0)
    alone = [prefilter.shortlist(query, 5, targets.__getitem__).tolist() for query in targets[:50]]
    monkeypatch.setattr("bertql.kernels.codes._BYTES_A_THREAD", 1)
    assert [prefilter.shortlist(query, 5, targets.__getitem__).tolist() for query in targets[:50]] == alone
