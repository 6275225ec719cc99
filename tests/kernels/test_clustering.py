import numpy as np
import pytest
from oracle import unit
from pytest import approx

from bertql.kernels import clustering
from bertql.kernels.clustering import centrality, choose_k, cluster, distinct_sample


def senses(*sizes, spread=0.5):
    """Shuffled unit vectors that share one strong direction, as a word's occurrences do, and the sense of each."""
    random = np.random.default_rng(0)
    truth = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = 2 * random.normal(size=64) + random.normal(size=(len(sizes), 64))
    return unit(centres[truth] + spread * random.normal(size=(len(truth), 64))).astype(np.float32), truth


def found(points):
    sample = distinct_sample(points, np.arange(len(points)))
    return cluster(points, sample, choose_k(sample, 0).k, 0)


@pytest.mark.parametrize("sizes", [(1,), (2,), (6,), (60,), (4, 3), (50, 5), (30, 20, 10), (9, 8, 7, 6, 5, 4)])
def test_known_senses_are_found_largest_first(sizes):
    points, truth = senses(*sizes)
    assert found(points).tolist() == truth.tolist()


def test_clusters_of_one_size_stand_in_the_order_of_their_first_points():
    points, truth = senses(5, 5, 5)
    labels = found(points).tolist()
    assert list(dict.fromkeys(labels)) == [0, 1, 2]
    assert len(set(zip(labels, truth, strict=True))) == 3


def test_a_repeated_sentence_is_not_a_sense():
    points, _ = senses(20)
    copies = points[0] * (1 + np.random.default_rng(0).uniform(-5e-4, 5e-4, (80, 64)))  # float16's rounding
    assert not found(np.concatenate([points, unit(copies).astype(np.float32)])).any()


def test_an_outlier_neither_makes_a_sense_nor_hides_one():
    one, two = senses(20)[0], senses(20, 10)
    assert not found(np.concatenate([one, -one[:1]])).any()
    assert found(np.concatenate([two[0], -one[:1]])).tolist() == [*two[1], 2]


def test_a_large_set_is_judged_on_a_sample_and_labelled_whole(monkeypatch):
    monkeypatch.setattr(clustering, "SAMPLE", 40)
    points, truth = senses(300, 200, 100)
    repeated = np.concatenate([np.tile(points[truth == 0][0], (100, 1)), points])
    assert len(distinct_sample(repeated, np.arange(700))) == 40
    assert found(repeated).tolist() == [0] * 100 + truth.tolist()


def test_the_silhouette_and_the_similarities_follow_their_definitions():
    points, truth = senses(8, 5)
    distances, scores = 1 - points.astype(float) @ points.T, []
    for row, sense in zip(distances, truth, strict=True):
        own, other = row[truth == sense].sum() / (np.sum(truth == sense) - 1), row[truth != sense].mean()
        scores.append((other - own) / max(own, other))
    assert choose_k(points, 0).silhouette == approx(np.mean(scores), abs=1e-4)
    expected = [point @ unit(points[truth == sense].mean(axis=0)) for point, sense in zip(points, truth, strict=True)]
    assert centrality(points, truth) == approx(expected, abs=1e-6)
