"""Two-dimensional maps."""

import numpy as np

from bertql.kernels.geometry import unit


def project(vectors: np.ndarray, method: str, seed: int) -> np.ndarray:
    """Vectors are scaled to unit length first, so that distances follow the cosine that every other verb uses."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    points = unit(vectors)
    if not np.ptp(points, axis=0).any():
        return np.zeros((len(points), 2), np.float32)
    if method == "pca":
        return PCA(2, svd_solver="full").fit_transform(points)
    # t-SNE looks at three times the perplexity in neighbours, which a small set does not have.
    perplexity = np.clip((len(points) - 1) / 3, 1.5, 30)
    return TSNE(2, perplexity=perplexity, init="pca", random_state=seed).fit_transform(points)
