"""COMPARE's measures. Each has its own rows of the two sets for every group, and gives a value for each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bertql.engine.sets import BLOCK_ROWS, VectorSet
from bertql.engine.space import Space
from bertql.kernels import set_distances
from bertql.kernels.arrangement import RankedCosines, nearest_neighbours, rsa, rsa_influences, shared_neighbours
from bertql.kernels.cka import Matrix, cka_influences, linear_cka
from bertql.kernels.set_distances import Grouped, Means, SelfPairs
from bertql.kernels.statistics import OfSums, Statistic, ratio

NEIGHBOURS = 10
_GROUPS_AT_ONCE = 2048
_RANGES = {"apd": (0, 2), "prt": (0, 2), "cka": (0, 1), "rsa": (-1, 1), "overlap": (0, 1)}

type Rows = tuple[np.ndarray, np.ndarray]  # positions in the first set, and in the second
type Spaces = tuple[Space, Space]  # the first set's, and the second's


@dataclass(frozen=True, eq=False)
class Measure(ABC):
    """`planned` are all the spaces that it will be asked about."""

    sets: Sequence[VectorSet]
    groups: Sequence[Rows]
    planned: Sequence[Spaces]

    @cached_property
    def sizes(self) -> np.ndarray:
        """Group x set."""
        return np.array([(len(in_a), len(in_b)) for in_a, in_b in self.groups])

    @abstractmethod
    def values(self, spaces: Spaces) -> dict[str, np.ndarray]:
        """By the measure's name, a value for each group. NaN where it is undefined."""

    @abstractmethod
    def influences(self, spaces: Spaces) -> dict[str, list[Sequence[np.ndarray]]]:
        """Likewise, how each value changes with each row's share: an array for each set, or one if rows pair."""


@dataclass(frozen=True, eq=False)
class Distances(Measure):
    """apd and prt, which come from one pass. `twins` has each row's position in the second set, or -1."""

    twins: np.ndarray

    def values(self, spaces: Spaces) -> dict[str, np.ndarray]:
        parts = [set_distances.distances(Means.of(a), Means.of(b)) for a, b in self._batches(spaces)]
        values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for group, own in self._self_pairs(spaces):
            values["apd"][group] = own.apd_without(values["apd"][group])
        return values

    def influences(self, spaces: Spaces) -> dict[str, list[Sequence[np.ndarray]]]:
        influences: dict[str, list[Sequence[np.ndarray]]] = {"apd": [], "prt": []}
        of_all_pairs: list[float] = []
        for a, b in self._batches(spaces):
            of_a, of_b = Means.of(a), Means.of(b)
            of_all_pairs += set_distances.distances(of_a, of_b)["apd"].tolist()
            left, right = set_distances.influences(a, of_a, of_b), set_distances.influences(b, of_b, of_a)
            for name, of_groups in influences.items():
                of_groups += zip(left[name], right[name], strict=True)
        for group, own in self._self_pairs(spaces):
            apd = own.apd_without(of_all_pairs[group])
            influences["apd"][group] = own.influences_without(influences["apd"][group], apd)
        return influences

    @cached_property
    def _shared(self) -> dict[int, Rows]:
        """For each group with rows on both sides, their places on each."""
        if (self.twins < 0).all():
            return {}
        common = (np.intersect1d(self.twins[in_a], in_b, return_indices=True) for in_a, in_b in self.groups)
        return {group: (left, right) for group, (_, left, right) in enumerate(common) if len(left)}

    def _self_pairs(self, spaces: Spaces) -> Iterator[tuple[int, SelfPairs]]:
        cosines = np.ones(len(self.twins))
        if spaces[0] != spaces[1] or spaces[0].shift.label != "none":
            shared = np.flatnonzero(self.twins >= 0)
            for start in range(0, len(shared), BLOCK_ROWS):
                part = shared[start : start + BLOCK_ROWS]
                left, right = spaces[0].vectors(self.sets[0], part), spaces[1].vectors(self.sets[1], self.twins[part])
                cosines[part] = set_distances.row_cosines(left, right)
        for group, places in self._shared.items():
            in_a, in_b = self.groups[group]
            positions = in_a[places[0]]
            yield group, SelfPairs(places, cosines[positions], (len(in_a), len(in_b)))

    def _batches(self, spaces: Spaces) -> Iterator[list[Grouped]]:
        for start in range(0, len(self.groups), _GROUPS_AT_ONCE):
            sides = zip(spaces, self.sets, zip(*self.groups[start : start + _GROUPS_AT_ONCE], strict=True), strict=True)
            yield [Grouped(partial(space.vectors, members), groups) for space, members, groups in sides]


class PairedMeasure(Measure):
    """A group's two lists of positions name the same rows. It has no value with fewer than `fewest_rows`."""

    name: str
    fewest_rows = 3

    def values(self, spaces: Spaces) -> dict[str, np.ndarray]:
        values = [self._value(group, spaces) if self.can_score(group) else np.nan for group in range(len(self.groups))]
        return {self.name: np.array(values)}

    def influences(self, spaces: Spaces) -> dict[str, list[Sequence[np.ndarray]]]:
        return {
            self.name: [
                [self._influences(group, spaces) if self.can_score(group) else np.zeros(len(rows))]
                for group, (rows, _) in enumerate(self.groups)
            ]
        }

    def can_score(self, group: int) -> bool:
        return len(self.groups[group][0]) >= self.fewest_rows

    @abstractmethod
    def _value(self, group: int, spaces: Spaces) -> float: ...

    @abstractmethod
    def _influences(self, group: int, spaces: Spaces) -> np.ndarray: ...

    def _matrix(self, group: int, side: int, space: Space) -> Matrix:
        members, positions = self.sets[side], self.groups[group][side]
        width = max(leaf.width for leaf in members.leaves)
        return Matrix(lambda part: space.vectors(members, positions[part]), len(positions), width)

    def _of_both[Made](self, group: int, spaces: Spaces, make: Callable[[Matrix], Made]) -> tuple[Made, Made]:
        """In a grid of layers, what is made of one layer serves a whole row or column."""
        cache = self.sets[0].leaves[0].session.cache

        def made(side: int) -> Made:
            matrix = self._matrix(group, side, spaces[side])
            if not self._is_worth_keeping:
                return make(matrix)
            return cache.get((self._cache_key, group, side, spaces[side].layer), lambda: make(matrix))

        return made(0), made(1)

    @cached_property
    def _is_worth_keeping(self) -> bool:
        return any(len(set(side)) < len(side) for side in zip(*self.planned, strict=True))

    @cached_property
    def _cache_key(self) -> Hashable:
        return object()


class Cka(PairedMeasure):
    name = "cka"

    def _value(self, group: int, spaces: Spaces) -> float:
        return self._all_values[group][spaces]

    def _influences(self, group: int, spaces: Spaces) -> np.ndarray:
        return cka_influences(self._matrix(group, 0, spaces[0]), self._matrix(group, 1, spaces[1]))

    @cached_property
    def _all_values(self) -> dict[int, dict[Spaces, float]]:
        values = {}
        for group in filter(self.can_score, range(len(self.groups))):
            left, right = (
                {spaces[side]: self._matrix(group, side, spaces[side]) for spaces in self.planned} for side in (0, 1)
            )
            pairs = [(left[one], right[other]) for one, other in self.planned]
            values[group] = dict(zip(self.planned, linear_cka(pairs).tolist(), strict=True))
        return values


class Rsa(PairedMeasure):
    name = "rsa"

    def _value(self, group: int, spaces: Spaces) -> float:
        return rsa(*self._ranked(group, spaces))

    def _influences(self, group: int, spaces: Spaces) -> np.ndarray:
        return rsa_influences(*self._ranked(group, spaces))

    def _ranked(self, group: int, spaces: Spaces) -> tuple[RankedCosines, RankedCosines]:
        return self._of_both(group, spaces, lambda matrix: RankedCosines(matrix.read(slice(None))))


class Overlap(PairedMeasure):
    name = "overlap"
    fewest_rows = NEIGHBOURS + 2  # with fewer, all the other rows are neighbours

    def shares(self, group: int, spaces: Spaces) -> np.ndarray:
        lists = self._of_both(group, spaces, lambda matrix: nearest_neighbours(matrix.read, matrix.rows, NEIGHBOURS))
        return shared_neighbours(*lists)

    def _value(self, group: int, spaces: Spaces) -> float:
        return float(self.shares(group, spaces).mean())

    def _influences(self, group: int, spaces: Spaces) -> np.ndarray:
        return self.shares(group, spaces)

    @cached_property
    def _is_worth_keeping(self) -> bool:
        """The lists are small and dear, and an interval asks for them again."""
        return True


def linearised(name: str, value: float, influences: Sequence[np.ndarray]) -> Statistic:
    """The measure to first order in the weights (the infinitesimal jackknife), with an array for each stratum.

    Computing it anew would cost a pass over the vectors for each resample, and rows drawn twice would bias it: each
    is its own nearest neighbour, and has a cosine of 1 with itself in both sets.
    """
    stratum_of = np.repeat(np.arange(len(influences)), [len(own) for own in influences])
    centred = np.nan_to_num(np.concatenate([own - own.sum() / max(len(own), 1) for own in influences]))
    members = [stratum_of == stratum for stratum in range(len(influences))]
    columns = [column for is_own in members for column in (centred * is_own, is_own)]

    def of_sums(*sums: np.ndarray) -> np.ndarray:
        return np.clip(value + sum(map(ratio, sums[::2], sums[1::2], strict=True)), *_RANGES[name])

    return OfSums(columns, of_sums)
