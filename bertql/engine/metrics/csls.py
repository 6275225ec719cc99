"""METRIC csls: cross-domain similarity local scaling (Conneau et al., 2018)."""

import numpy as np

from bertql.engine.metrics import Metric
from bertql.kernels.geometry import unit, with_columns


class Csls(Metric):
    meaning = "twice the cosine, less each side's mean cosine with its 10 nearest"
    hub_neighbours = 10

    def as_queries(self, vectors: np.ndarray) -> np.ndarray:
        return with_columns(2 * unit(vectors), np.full(len(vectors), -1))

    def as_targets(self, vectors: np.ndarray, hubness: np.ndarray) -> np.ndarray:
        return with_columns(unit(vectors), hubness)

    def similarities(self, products: np.ndarray, queries: np.ndarray, hubness: np.ndarray) -> np.ndarray:
        return products - hubness.reshape(-1, 1)
