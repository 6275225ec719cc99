"""Random orders that depend only on what a row is, so a seed picks the same rows in every layer, model and release."""

import zlib
from collections.abc import Iterable

import numpy as np


def seeded_hash(keys: np.ndarray, seed: int = 0, purpose: str = "") -> np.ndarray:
    """A seeded one-to-one mix of 64-bit keys (SplitMix64). Different purposes give unrelated orders."""
    salt = np.array([seed % 2**32 << 32 | zlib.crc32(purpose.encode())], dtype=np.uint64)
    return _mix(keys.astype(np.uint64) + _mix(salt + np.uint64(0x9E3779B97F4A7C15)))


def word_keys(words: Iterable[str]) -> np.ndarray:
    return np.fromiter((zlib.crc32(word.encode()) for word in words), np.uint64)


def token_keys(context_id: np.ndarray, position: np.ndarray) -> np.ndarray:
    return context_id.astype(np.uint64) << np.uint64(32) | position.astype(np.uint64)


def context_order(context_id: np.ndarray) -> np.ndarray:
    """A fixed one-to-one shuffle of 32-bit context ids (MurmurHash3's finaliser)."""
    mixed = context_id.astype(np.uint32) + np.uint32(0x9E3779B9)
    mixed = (mixed ^ mixed >> 16) * np.uint32(0x85EBCA6B)
    mixed = (mixed ^ mixed >> 13) * np.uint32(0xC2B2AE35)
    return mixed ^ mixed >> 16


def lowest(keys: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` lowest keys, ascending."""
    return np.sort(np.argsort(keys, kind="stable")[:count])


def lowest_per_group(keys: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The position of each group's lowest key, ascending."""
    order = np.argsort(keys, kind="stable")
    return np.sort(order[np.unique(groups[order], return_index=True)[1]])


def random_pairs(left: int, right: int | None, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` distinct pairs of positions between two sets or, without `right`, of two members of one set."""
    total = left * (left - 1) // 2 if right is None else left * right
    picks = np.arange(total) if total <= count else np.sort(np.random.default_rng(seed).choice(total, count, False))
    if right is not None:
        return np.divmod(picks, right)
    # Counting each member with its next, next-but-one and so on, around a circle, meets every pair once.
    distance, first = np.divmod(picks, left)
    return first, (first + distance + 1) % left


class GroupedPairs:
    """All pairs of a left and a right position in the same group or, without `right`, of two left ones. -1 is none."""

    def __init__(self, left: np.ndarray, right: np.ndarray | None) -> None:
        others = left if right is None else right
        self._order = np.argsort(others, kind="stable")
        ordered = others[self._order]
        self._starts = np.argsort(self._order) + 1 if right is None else np.searchsorted(ordered, left)
        self._counts = np.where(left < 0, 0, np.searchsorted(ordered, left, "right") - self._starts)

    def __len__(self) -> int:
        return int(self._counts.sum())

    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        firsts = np.repeat(np.arange(len(self._counts)), self._counts)
        shifts = self._starts - (np.cumsum(self._counts) - self._counts)
        places = np.arange(len(firsts)) + shifts[firsts]
        return firsts, self._order[places]


def _mix(values: np.ndarray) -> np.ndarray:
    values = (values ^ values >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> 27) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> 31
