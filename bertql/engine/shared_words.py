"""BY word: the same words from several sets."""

from collections.abc import Sequence

import numpy as np

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.engine.kinds import CONTEXTS
from bertql.engine.sets import VectorSet
from bertql.engine.stored import StoredSet
from bertql.kernels.sampling import lowest, seeded_hash, word_keys


def sets_with_words(sets: Sequence[VectorSet]) -> list[StoredSet]:
    for members in sets:
        if not isinstance(members, StoredSet) or members.kind is CONTEXTS:
            raise BertqlError(
                "BY word needs stored words or tokens", "Name a set such as en or en.tokens.", members.span
            )
    return [members for members in sets if isinstance(members, StoredSet)]


def shared_words(sets: Sequence[StoredSet], sample: int | None, seed: int) -> np.ndarray:
    """Set x word: where each word that all the sets have, once each, stands in each of them."""
    words = sets[0].rows["word"]
    positions = np.array([members.find(words) for members in sets])
    shared = np.flatnonzero(positions.min(axis=0) >= 0)
    if not len(shared):
        raise BertqlError(
            f"{listed(members.label for members in sets)} share no word", "Leave BY word out.", sets[-1].span
        )
    if sample is not None:
        shared = shared[lowest(seeded_hash(word_keys(words.take(shared).to_pylist()), seed, "sample"), sample)]
    return positions[:, shared]
