"""Asking LanceDB for the rows that may be among one query's k nearest. None means that the set must be scanned."""

import numpy as np

from bertql.engine.stored import StoredSet

MOST_FILTERED_ROWS = 10_000  # a longer list of ids makes LanceDB's prefilter slower than reading the rows
_SPARE_ROWS = 512  # costs little, and spares a second pass where many rows nearly tie
_FLAT_ERROR = 1e-3  # twice the most that rounding the query to float16 can change a cosine
_INDEX_SPARE_ROWS = 60
_MOST_FROM_INDEX = 50_000


def by_flat_search(target: StoredSet, layer: int, query: np.ndarray, k: int) -> np.ndarray | None:
    """Certain to hold the k nearest, and all that tie with them."""
    ids, distances = target.table.nearest(layer, query, k + _SPARE_ROWS, target.ids)
    if not len(ids):
        return None
    close = distances <= distances[:k][-1] + _FLAT_ERROR
    if len(ids) < len(target) and (close.all() or distances[close][-1] >= 1 - _FLAT_ERROR):
        return None  # a row that was left out could tie, or be a zero vector, which LanceDB passes over
    return np.sort(target.positions_of(ids[close]))


def by_index(target: StoredSet, layer: int, query: np.ndarray, k: int) -> np.ndarray | None:
    """Likely to hold the k nearest. The index knows no filter, so it is asked for more until enough rows pass."""
    wanted = min(4 * k + _INDEX_SPARE_ROWS, len(target))
    asked = wanted * len(target.unfiltered) // len(target)
    while asked <= _MOST_FROM_INDEX:
        ids = target.table.indexes.nearest(layer, query, asked)
        positions = target.positions_of(ids)
        passing = positions[positions >= 0][:wanted]
        if 2 * len(passing) >= wanted and len(passing) >= min(k, len(target)):
            return np.sort(passing)
        asked *= 8
    return None
