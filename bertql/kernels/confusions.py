"""Confusion sets: the words that are spelled or pronounced most like a given one."""

from collections.abc import Mapping, Sequence

import numpy as np
from rapidfuzz.distance import DamerauLevenshtein, LCSseq
from rapidfuzz.process import cdist

SET_SIZE = 10
MAX_DISTANCE = 3
PHONEME_PENALTY = 0.5
_QUERY_ROWS = 256

Lexicon = Mapping[str, Sequence[tuple[str, ...]]]
Confusion = tuple[int, float]  # a place in the vocabulary, and the distance


def confusion_sets(words: Sequence[str], vocabulary: Sequence[str], lexicon: Lexicon) -> list[list[Confusion]]:
    """Nearest first, and equally near ones in the vocabulary's order."""
    symbols: dict[str, str] = {}

    def pronunciations(word: str) -> list[str]:
        """One character a phoneme, so that edit distance counts phonemes."""
        return ["".join(symbols.setdefault(p, chr(len(symbols))) for p in said) for said in lexicon.get(word, ())]

    spelled = _Neighbours(list(enumerate(vocabulary)))
    spoken = _Neighbours([(place, said) for place, word in enumerate(vocabulary) for said in pronunciations(word)])
    by_sound = [(row, said) for row, word in enumerate(words) for said in pronunciations(word)]

    found = spelled.nearest(words, MAX_DISTANCE)
    near_in_sound = spoken.nearest([said for _, said in by_sound], int(MAX_DISTANCE - PHONEME_PENALTY))
    for (row, _), near in zip(by_sound, near_in_sound, strict=True):
        for place, distance in near.items():
            found[row][place] = min(found[row].get(place, np.inf), distance + PHONEME_PENALTY)
    return [
        sorted((pair for pair in near.items() if vocabulary[pair[0]] != word), key=lambda pair: pair[::-1])[:SET_SIZE]
        for word, near in zip(words, found, strict=True)
    ]


class _Neighbours:
    """Strings, each standing for a place in the vocabulary, in the vocabulary's order."""

    def __init__(self, entries: list[tuple[int, str]]) -> None:
        self.places = [place for place, _ in entries]
        self.strings = [string for _, string in entries]

    def nearest(self, queries: Sequence[str], radius: int) -> list[dict[int, float]]:
        # Damerau-Levenshtein is slow. No edit shortens the longest common subsequence by more than one, so that
        # distance, which is computed many strings at a time, is a lower bound that rules out nearly everything.
        found = []
        for start in range(0, len(queries), _QUERY_ROWS):
            batch = queries[start : start + _QUERY_ROWS]
            bounds = cdist(batch, self.strings, scorer=LCSseq.distance, score_cutoff=radius, dtype=np.uint8, workers=-1)
            found += [self._verified(query, row, radius) for query, row in zip(batch, bounds, strict=True)]
        return found

    def _verified(self, query: str, bounds: np.ndarray, radius: int) -> dict[int, float]:
        near: dict[int, float] = {}
        for distance in range(radius + 1):
            for entry in np.flatnonzero(bounds <= distance).tolist():
                if DamerauLevenshtein.distance(query, self.strings[entry], score_cutoff=distance) <= distance:
                    near.setdefault(self.places[entry], float(distance))
                    if len(near) > SET_SIZE:  # one of them may be the word itself
                        return near
        return near
