"""The METRIC clause. Each metric is a module here, written as an inner product so that one search serves all."""

from abc import ABC, abstractmethod
from functools import cache
from importlib import import_module

import numpy as np


class Metric(ABC):
    meaning: str  # for help
    is_plain_cosine = False  # what LanceDB's searches and the prefilter compute
    ignores_length = True
    hub_neighbours = 0  # if not 0, `hubness` is each vector's mean cosine with so many of its nearest on the other side

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @abstractmethod
    def as_queries(self, vectors: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def as_targets(self, vectors: np.ndarray, hubness: np.ndarray) -> np.ndarray:
        """A larger inner product with a query means a nearer target."""

    @abstractmethod
    def similarities(self, products: np.ndarray, queries: np.ndarray, hubness: np.ndarray) -> np.ndarray:
        """What results show for these inner products, which have a row for each of the raw `queries`."""


@cache
def metric_named(name: str = "cosine") -> Metric:
    return getattr(import_module(f"{__name__}.{name}"), name.title())()
