"""A table's columns of vectors: their names, and their values as matrices."""

import numkong
import numpy as np
import pyarrow as pa

_VECTOR_PREFIX = "_layer_"


def vector_column(layer: int) -> str:
    return f"{_VECTOR_PREFIX}{layer}"


def layer_of(column: str) -> int:
    return int(column.removeprefix(_VECTOR_PREFIX))


def as_matrix(column: pa.FixedSizeListArray) -> np.ndarray:
    return column.flatten().to_numpy().reshape(-1, column.type.list_size)


def as_float32(stored: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    out = np.empty(stored.shape, np.float32) if out is None else out
    if stored.size:
        numkong.astype(stored, "float32", out=out)  # from float16, ten times as fast as NumPy or Arrow
    return out
