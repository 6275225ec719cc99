"""One cell of a sweep: a layer, a shift and a metric."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bertql.engine.layers import Layer
from bertql.engine.metrics import Metric
from bertql.engine.sets import BLOCK_ROWS, VectorSet
from bertql.engine.shifts import Shift
from bertql.kernels.geometry import unit


@dataclass(frozen=True)
class Space:
    layer: Layer
    shift: Shift
    metric: Metric

    def vectors(self, vector_set: VectorSet, positions: np.ndarray | None = None) -> np.ndarray:
        return vector_set.vectors(self.layer, partial(self.shift.move, self.layer), positions)

    def cosines(self, left: VectorSet, right: VectorSet, left_rows: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
        """Of the listed pairs, read a bounded number at a time."""
        parts = [slice(start, start + BLOCK_ROWS) for start in range(0, len(left_rows), BLOCK_ROWS)]
        units = ((unit(self.vectors(left, left_rows[p])), unit(self.vectors(right, right_rows[p]))) for p in parts)
        return np.concatenate([np.einsum("ij,ij->i", *pair, dtype=np.float64) for pair in units]).clip(-1, 1)
