"""BY: rows of several sets that have the same word, or the same value in another column."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.engine.kinds import CONTEXTS
from bertql.engine.operands import codes_of
from bertql.engine.sets import VectorSet
from bertql.engine.stored import StoredSet
from bertql.kernels.sampling import lowest, seeded_hash, word_keys
from bertql.language.syntax import Clause


def is_word(by: Clause[str]) -> bool:
    return by.value.lower() == "word"


def sets_with_column(sets: Sequence[VectorSet], by: Clause[str]) -> list[StoredSet]:
    for members in sets:
        if not isinstance(members, StoredSet) or (members.kind is CONTEXTS and is_word(by)):
            needed = "stored words or tokens" if is_word(by) else "a stored set"
            raise BertqlError(f"BY {by.value} needs {needed}", "Name a set such as en or en.tokens.", members.span)
        codes_of(members.column(by.value, by.span), by.span)  # refuses lists and records
    return [members for members in sets if isinstance(members, StoredSet)]


def value_numbers(sets: Sequence[StoredSet], by: Clause[str]) -> list[np.ndarray]:
    """For each set's rows, the first row of the first set with the same value, or -1. NULL equals nothing."""
    labels = [_labels(members, by) for members in sets]
    return [_first_places(own, labels[0]) for own in labels]


def shared_values(sets: Sequence[StoredSet], by: Clause[str], sample: int | None, seed: int) -> np.ndarray:
    """Set x value: where each value that all the sets have, once each, stands in each of them."""
    values = _labels(sets[0], by)
    positions = np.array([_first_places(values, _labels(members, by)) for members in sets])
    shared = np.flatnonzero(positions.min(axis=0) >= 0)
    if not len(shared):
        message = f"{listed(members.label for members in sets)} share no {by.value}"
        raise BertqlError(message, f"Leave BY {by.value} out.", sets[-1].span)
    if sample is not None:
        shared = shared[lowest(seeded_hash(word_keys(values.take(shared).to_pylist()), seed, "sample"), sample)]
    return positions[:, shared]


def _labels(members: StoredSet, by: Clause[str]) -> pa.ChunkedArray:
    return members.column(by.value, by.span).cast(pa.large_string())


def _first_places(values: pa.ChunkedArray, among: pa.ChunkedArray) -> np.ndarray:
    return pc.index_in(values, among.combine_chunks(), skip_nulls=True).fill_null(-1).to_numpy().astype(np.int64)
