"""METRIC euclidean"""

import numpy as np

from bertql.engine.metrics import Metric
from bertql.kernels.geometry import with_columns


class Euclidean(Metric):
    meaning = "minus the distance"
    ignores_length = False

    def as_queries(self, vectors: np.ndarray) -> np.ndarray:
        return with_columns(vectors, *np.full((2, len(vectors)), -1))

    def as_targets(self, vectors: np.ndarray, hubness: np.ndarray) -> np.ndarray:
        # A small distance is a difference of large squares, so a second column carries what float32 rounds off.
        half_square = _squares(vectors) / 2
        return with_columns(vectors, half_square, half_square - half_square.astype(np.float32))

    def similarities(self, products: np.ndarray, queries: np.ndarray, hubness: np.ndarray) -> np.ndarray:
        lengths = _squares(queries).reshape(-1, 1)
        squared = lengths - 2 * products
        return -np.sqrt(squared.clip(min=0))


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)
