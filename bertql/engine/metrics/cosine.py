"""METRIC cosine"""

import numpy as np

from bertql.engine.metrics import Metric
from bertql.kernels.geometry import unit


class Cosine(Metric):
    meaning = "the cosine of the angle (the default)"
    is_plain_cosine = True

    def as_queries(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors)

    def as_targets(self, vectors: np.ndarray, hubness: np.ndarray) -> np.ndarray:
        return unit(vectors)

    def similarities(self, products: np.ndarray, queries: np.ndarray, hubness: np.ndarray) -> np.ndarray:
        return products.clip(-1, 1)
