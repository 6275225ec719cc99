"""BY word: the same words from several sets."""

from collections.abc import Sequence

import numpy as np

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.engine.sets import StoredSet, VectorSet
from bertql.kernels.sampling import lowest, scramble, word_keys


def stored_sets(sets: Sequence[VectorSet]) -> list[StoredSet]:
    for found in sets:
        if not isinstance(found, StoredSet):
            raise BertqlError("BY word needs stored sets", "Name one, such as en or en.tokens.", found.span)
    return [found for found in sets if isinstance(found, StoredSet)]


def shared_words(sets: Sequence[StoredSet], sample: int | None, seed: int) -> np.ndarray:
    """Set x word: where each word that all the sets have, once each, stands in each of them."""
    words = sets[0].rows["word"]
    positions = np.array([found.find(words) for found in sets])
    shared = np.flatnonzero(positions.min(axis=0) >= 0)
    if not len(shared):
        raise BertqlError(f"{listed(found.label for found in sets)} share no word", "Leave BY word out.", sets[-1].span)
    if sample is not None:
        shared = shared[lowest(scramble(word_keys(words.take(shared).to_pylist()), seed, "sample"), sample)]
    return positions[:, shared]
