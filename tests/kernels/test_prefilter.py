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
    prefilter = prefilter_of(targets, 1e9 * sketched, sample=outsiders if seed % 5 == 0 else None)
    for query in (query for query in (targets[0], -targets[-1], *outsiders) if query.any()):
        scores = np.einsum("ij,j->i", targets, query, dtype=np.float64)
        needed, found = np.flatnonzero(scores >= np.sort(scores)[-k:][0]), prefilter.shortlist(query, k)
        assert np.isin(needed, found).all()
        assert (np.diff(found) > 0).all()


@pytest.mark.parametrize("most_bytes", [0, 1e9])
def test_a_shortlist_is_short_and_the_prefilter_a_fraction_of_the_vectors(most_bytes):
    random = np.random.default_rng(0)
    targets = unit((2 + random.normal(size=(4000, 128)) / np.arange(1, 129) ** 0.7).astype(np.float32))
    prefilter = prefilter_of(targets, most_bytes)
    assert max(len(prefilter.shortlist(query, 10)) for query in targets[:20]) < 200
    assert 0.25 < prefilter.nbytes / targets.nbytes - (0.11 if most_bytes else 0) < 0.3
