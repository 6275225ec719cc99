"""Distances between two sets of vectors, group by group, from their means.

The mean cosine over all pairs is the inner product of the two means of unit vectors, so no pair is ever formed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bertql.kernels.statistics import ratio

_BLOCK_ROWS = 4096
_DIGITS = 12  # so that equal vectors are at distance 0
_ROUNDING_NOISE = 1e-4  # of a mean's length, against its members'


@dataclass(frozen=True)
class Grouped:
    """`read` gives the vectors at some positions, and `groups` has the positions of each group."""

    read: Callable[[np.ndarray], np.ndarray]
    groups: Sequence[np.ndarray]

    @property
    def sizes(self) -> np.ndarray:
        return np.array([len(group) for group in self.groups])

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """In stored order: places among the groups' rows end to end, their groups, vectors and lengths."""
        positions, owners = np.concatenate(self.groups), np.repeat(np.arange(len(self.groups)), self.sizes)
        order = np.argsort(positions)
        for start in range(0, len(order), _BLOCK_ROWS):
            places = order[start : start + _BLOCK_ROWS]
            vectors = self.read(positions[places]).astype(np.float64)
            yield places, owners[places], vectors, np.sqrt(np.vecdot(vectors, vectors))


@dataclass(frozen=True)
class Means:
    """A row for each group."""

    of_units: np.ndarray
    directions: np.ndarray  # of the raw vectors' means; NaN where one is zero, as a centred set's is
    lengths: np.ndarray  # of those means

    @classmethod
    def of(cls, members: Grouped) -> Self:
        from scipy.sparse import csr_array

        sizes = members.sizes
        of_units, raw, typical = np.zeros((len(sizes), 1)), np.zeros((len(sizes), 1)), np.zeros(len(sizes))
        for _, owners, vectors, lengths in members.blocks():
            cells, shape, shares = (owners, np.arange(len(owners))), (len(sizes), len(owners)), 1 / sizes[owners]
            raw = raw + csr_array((shares, cells), shape) @ vectors
            of_units = of_units + csr_array((shares * _inverse(lengths), cells), shape) @ vectors
            typical += np.bincount(owners, shares * lengths, len(sizes))
        lengths = np.linalg.norm(raw, axis=1)
        lengths[lengths <= _ROUNDING_NOISE * typical] = np.nan
        of_units[sizes == 0] = np.nan
        return cls(of_units, raw / lengths[:, None], lengths)


@dataclass(frozen=True)
class SelfPairs:
    """The rows that a group has on both sides: their places on each, and their cosines with themselves."""

    places: tuple[np.ndarray, np.ndarray]
    cosines: np.ndarray
    sizes: tuple[int, int]

    def apd_without(self, apd: float) -> float:
        """From the apd of all pairs, that of the other pairs."""
        total = apd * self.sizes[0] * self.sizes[1] - (1 - self.cosines).sum()
        return float(np.clip(total / self._others, 0, 2).round(_DIGITS)) if self._others else np.nan

    def influences_without(self, influences: Sequence[np.ndarray], apd: float) -> Sequence[np.ndarray]:
        """Likewise for each side's influences. `apd` is that of the other pairs."""
        if not self._others:
            return influences
        corrected = []
        for own, places, partners in zip(influences, self.places, self.sizes[::-1], strict=True):
            excess = partners * (own + 1 - apd)  # of each row's distances, summed, over the mean
            excess[places] -= 1 - self.cosines - apd
            corrected.append(excess * len(own) / self._others)
        return corrected

    @property
    def _others(self) -> int:
        return self.sizes[0] * self.sizes[1] - len(self.cosines)


def row_cosines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    left, right = left.astype(np.float64), right.astype(np.float64)
    return _dots(left, right) * _inverse(np.sqrt(_dots(left, left) * _dots(right, right)))


def distances(a: Means, b: Means) -> dict[str, np.ndarray]:
    cosines = {"apd": _dots(a.of_units, b.of_units), "prt": _dots(a.directions, b.directions)}
    return {name: (1 - values).clip(0, 2).round(_DIGITS) for name, values in cosines.items()}


def influences(members: Grouped, own: Means, other: Means) -> dict[str, list[np.ndarray]]:
    """For each distance and group, how it changes with each member's share of the group, but for a constant."""
    across = other.directions - _dots(own.directions, other.directions)[:, None] * own.directions
    across = across / own.lengths[:, None]
    apd, prt = np.empty((2, members.sizes.sum()))
    for places, owners, vectors, lengths in members.blocks():
        apd[places] = -_dots(vectors, other.of_units[owners]) * _inverse(lengths)
        prt[places] = -_dots(vectors, across[owners])
    edges = np.cumsum(members.sizes)[:-1]
    return {"apd": np.split(apd, edges), "prt": np.split(prt, edges)}


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Row by row. Where every group is empty, the means are one column of NaN, which this broadcasts."""
    return np.einsum("ij,ij->i", left, right)


def _inverse(lengths: np.ndarray) -> np.ndarray:
    """A zero vector has cosine 0 with everything."""
    return np.nan_to_num(ratio(np.ones(len(lengths)), lengths))
