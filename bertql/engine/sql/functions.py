"""The functions that bertql adds to SQL."""

import duckdb
import numpy as np
import pyarrow as pa
from duckdb.sqltypes import DOUBLE, VARCHAR

from bertql.kernels.statistics import spearman_of
from bertql.readers.languages import detect_language

# DuckDB takes no aggregate from Python. A macro around exactly one aggregate works with GROUP BY and with OVER.
_SPEARMAN = "CREATE MACRO spearman(x, y) AS bertql_spearman(list({'x': x::DOUBLE, 'y': y::DOUBLE}))"


def add_functions(connection: duckdb.DuckDBPyConnection) -> None:
    pairs = duckdb.list_type(duckdb.struct_type({"x": DOUBLE, "y": DOUBLE}))
    connection.create_function("language", _languages, [VARCHAR], VARCHAR, type="arrow")  # type: ignore[call-overload]
    connection.create_function("bertql_spearman", _spearmans, [pairs], DOUBLE, type="arrow", null_handling="special")  # type: ignore[call-overload]
    connection.execute(_SPEARMAN)


def _languages(texts: pa.ChunkedArray) -> pa.Array:
    return pa.array([detect_language(text) for text in texts.to_pylist()], pa.string())


def _spearmans(groups: pa.ChunkedArray) -> pa.Array:
    return pa.array([_spearman(group.values) if group.is_valid else None for group in groups], pa.float64())


def _spearman(pairs: pa.StructArray) -> float | None:
    """Of the pairs that have neither NULL nor NaN. None unless both sides vary."""
    x, y = (side.to_numpy(zero_copy_only=False) for side in pairs.flatten())
    known = ~(np.isnan(x) | np.isnan(y))
    if known.sum() < 2:
        return None
    (value,) = spearman_of(x[known], y[known])(np.ones((1, known.sum())))
    return None if np.isnan(value) else float(value)
