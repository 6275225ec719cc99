from itertools import combinations, product

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertql.kernels import geometry
from bertql.kernels.confusions import confusion_sets
from bertql.kernels.projection import project
from bertql.kernels.sampling import random_pairs

WORDS = st.text("abcø", min_size=1, max_size=6)
SOUNDS = st.lists(st.lists(st.sampled_from(["a", "t", "t͡ʃ"]), min_size=1, max_size=5).map(tuple), max_size=2)


@given(st.dictionaries(WORDS, SOUNDS, min_size=1, max_size=40), WORDS, SOUNDS, st.booleans())
def test_confusion_sets_equal_the_textbook_distance(entries, stranger, sounds, with_phones):
    vocabulary, lexicon = list(entries), (entries | {stranger: sounds} if with_phones else {})
    words = [stranger, *vocabulary[:3]]
    for word, found in zip(words, confusion_sets(words, vocabulary, lexicon), strict=True):
        named = [(vocabulary[place], distance) for place, distance in found]
        assert named == oracle.confusion_set(word, vocabulary, lexicon)


def test_a_transposed_pair_may_be_edited_again():
    assert confusion_sets(["ca"], ["abc"], {}) == [[(0, 2.0)]]


@given(st.integers(2, 12), st.none() | st.integers(1, 6), st.integers(1, 80), st.integers(0, 9))
def test_random_pairs_are_distinct_and_can_reach_every_pair(left, right, count, seed):
    pairs = list(zip(*random_pairs(left, right, count, seed), strict=True))
    every = set(combinations(range(left), 2) if right is None else product(range(left), range(right)))
    distinct = {tuple(sorted(pair)) if right is None else pair for pair in pairs}
    assert distinct <= every
    assert len(distinct) == len(pairs) == min(count, len(every))


@pytest.mark.parametrize(
    "fit",
    [lambda sample: geometry.all_but_the_top(sample, 3), lambda sample: geometry.procrustes(sample, sample[::-1])],
)
def test_a_map_gives_a_vector_the_same_image_in_any_batch(fit):
    sample = np.random.default_rng(0).normal(size=(203, 100)).astype(np.float32)
    move = fit(sample)
    assert np.array_equal(move(sample), np.concatenate([move(row[None]) for row in sample]))


def test_procrustes_leaves_alone_the_directions_that_no_pair_decides():
    random = np.random.default_rng(0)
    source, target, elsewhere = random.normal(size=(3, 3, 20)).astype(np.float32)
    basis = np.linalg.qr(np.concatenate([source, target]).T)[0]
    elsewhere -= elsewhere @ basis @ basis.T
    assert geometry.procrustes(source, target)(elsewhere) == pytest.approx(elsewhere, abs=1e-4)


def test_tsne_keeps_separate_sets_apart():
    random = np.random.default_rng(0)
    points = project(np.repeat(np.eye(16)[:2], 25, axis=0) + 0.03 * random.normal(size=(50, 16)), "tsne", 0)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    assert max(distances[:25, :25].max(), distances[25:, 25:].max()) < distances[:25, 25:].min()
