"""k-means over unit vectors, and the choice of k."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from sklearn.cluster import KMeans

SAMPLE = 2000  # the distinct points on which k is chosen and the restarts compete
MOST_CHOSEN = 8
SMALLEST_SENSE = 3  # distinct points. Fewer are outliers, whose silhouette counts as 0
WEAKEST_SILHOUETTE = 0.25
_SAME = 1e-5  # a cosine distance that float16 storage and batching can put between copies of one sentence


@dataclass(frozen=True)
class Choice:
    k: int
    silhouette: float | None  # of the best split, even if it was too weak. None if there was nothing to try


def distinct_sample(points: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The first SAMPLE points in that order that repeat no earlier one. Copies would pass for a perfect cluster."""
    kept = points[:0]
    for start in range(0, len(order), SAMPLE):
        drawn = order[start : start + SAMPLE]
        candidates = points[drawn]
        kept = np.concatenate([kept, candidates])
        kept = kept[~np.tril(_distances(kept) < _SAME, -1).any(axis=1)]
        if len(kept) >= SAMPLE:
            break
    return kept[:SAMPLE]


def choose_k(sample: np.ndarray, seed: int) -> Choice:
    """The k with the highest mean silhouette by cosine distance, or 1 if even that is weak."""
    from sklearn.metrics import silhouette_samples

    distances, silhouettes = _distances(sample), {}
    for k in range(2, min(MOST_CHOSEN, len(sample) // SMALLEST_SENSE) + 1):
        labels = _restarted(sample, k, seed).labels_
        is_sense = np.bincount(labels) >= SMALLEST_SENSE
        if is_sense.sum() >= 2:
            scores = silhouette_samples(distances, labels, metric="precomputed")
            silhouettes[k] = float(np.mean(scores * is_sense[labels]))
    if not silhouettes:
        return Choice(1, None)
    best = max(silhouettes, key=silhouettes.__getitem__)
    return Choice(best if silhouettes[best] >= WEAKEST_SILHOUETTE else 1, silhouettes[best])


def cluster(points: np.ndarray, sample: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Each point's cluster, from 0 for the largest. Clusters of one size stand in the order of their first points."""
    from sklearn.cluster import KMeans

    if k == 1:
        return np.zeros(len(points), np.int64)
    labels = KMeans(k, init=_restarted(sample, k, seed).cluster_centers_, n_init=1).fit_predict(points)
    _, firsts, labels, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    return np.lexsort((firsts, -sizes)).argsort()[labels]


def centrality(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each point's cosine with the mean of its cluster."""
    cosines = np.zeros(len(points))
    for label in range(labels.max() + 1):
        members = points[labels == label]
        centre = members.mean(axis=0, dtype=np.float64)
        cosines[labels == label] = np.einsum("ij,j->i", members, centre) / (np.linalg.norm(centre) or 1)
    return cosines.clip(-1, 1)


def flat_map(points: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The points along the sample's first two principal components."""
    from sklearn.decomposition import PCA

    coordinates = np.zeros((len(points), 2))
    if components := min(2, len(sample) - 1, sample.shape[1]):
        coordinates[:, :components] = PCA(components, random_state=0).fit(sample).transform(points)
    return coordinates


def _restarted(sample: np.ndarray, k: int, seed: int) -> KMeans:
    from sklearn.cluster import KMeans

    restarts = min(10, max(1, 200 // k))  # among many clusters, good and bad starts even out
    return KMeans(k, n_init=restarts, random_state=seed % 2**32).fit(sample)


def _distances(points: np.ndarray) -> np.ndarray:
    """Between unit vectors, this is 1 - cosine."""
    from sklearn.metrics.pairwise import euclidean_distances

    return euclidean_distances(points, squared=True) / 2
