"""The cluster bootstrap: items are drawn by their units, such as documents, and a statistic is taken of each draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from bertql.kernels.intervals import Resamples, effective_count
from bertql.kernels.sampling import seeded_hash
from bertql.kernels.statistics import OfSums, Statistic

NO_UNIT = -1  # of an item, or a member of a pair, that is given and not drawn
RESAMPLES, FEWEST_RESAMPLES = 2000, 200
MOST_UNITS = 4096  # more are joined at random into this many, which are as independent, so that the draw stays small
_WEIGHTS_AT_ONCE = 1 << 20
_WEIGHTS_IN_ALL = 50_000_000  # past it there are fewer resamples


@dataclass(frozen=True)
class Units:
    """Each item's unit, numbered from 0. A pair whose members are in different units has a `second`."""

    first: np.ndarray
    second: np.ndarray | None
    count: int
    effective: float  # the number of equal units that would tell as much
    smallest_side: float  # the same within a stratum, or among one member of its pairs
    degrees_of_freedom: float

    @classmethod
    def of(cls, strata: Sequence[Sequence[np.ndarray]]) -> Self:
        """For each stratum, its items' units and, if they are pairs, their partners'. The numbers are shared."""
        sides = [side for stratum in strata for side in stratum if len(side) and side[0] != NO_UNIT]
        count = max((int(side.max()) + 1 for side in sides), default=0)
        first, second = (np.concatenate([stratum[member] for stratum in strata]) for member in (0, -1))
        first = np.where(first == NO_UNIT, second, first)
        second = np.where(second == first, NO_UNIT, second)
        if not sides:
            return cls(first, None, 0, 0, 0, 0)
        shares = [np.bincount(side, minlength=count) / len(side) for side in sides]
        effective, own = effective_count(np.sum(shares, axis=0)), np.array(list(map(effective_count, shares)))
        welch = np.sum(1 / own) ** 2 / np.sum(1 / (own**2 * np.maximum(own - 1, 1)))
        has_pairs = bool((second != NO_UNIT).any())
        return cls(first, second if has_pairs else None, count, effective, own.min(), min(welch, effective - 1))


def resample(
    statistic: Statistic, units: Units, seed: int, resamples: int = RESAMPLES, for_test: bool = False
) -> Resamples:
    """The draw depends on the seed and the number of units alone, so all that have the same units share it.

    A test needs only the variance, which the ties among repeated items inflate, as in a rank correlation. So there
    the weights move half as far from 1, and the changes are doubled. Likewise for pairs, to keep weights positive.
    """
    if not isinstance(statistic, OfSums):
        resamples = affordable(resamples, len(units.first), _WEIGHTS_IN_ALL)
    estimate = float(statistic(np.ones((1, len(units.first))))[0])
    units = _joined(units, seed)
    step = 0.5 if for_test or units.second is not None else 1
    values = _values(statistic, units, seed, resamples, step)
    if step != 1:
        values = estimate + (values - estimate) / step * _pair_scale(statistic, units, values, seed)
    is_share = isinstance(statistic, OfSums) and statistic.is_share
    return Resamples(estimate, values, units.degrees_of_freedom, is_share)


def affordable(resamples: int, items: int, budget: int) -> int:
    return min(resamples, max(budget // items, resamples * FEWEST_RESAMPLES // RESAMPLES))


def draws(strata: np.ndarray, resamples: int, at_once: int, seed: int) -> Iterator[np.ndarray]:
    """How often each unit is drawn, resample x unit. `strata` counts the units of each, which are drawn apart."""
    rng, count = np.random.default_rng(seed), int(strata.sum())
    starts, sizes = np.repeat(np.cumsum(strata) - strata, strata), np.repeat(strata, strata)
    for done in range(0, resamples, at_once):
        rows = min(at_once, resamples - done)
        picks = (rng.random((rows, count)) * sizes).astype(np.int64)
        picks += starts
        picks += count * np.arange(rows)[:, None]
        yield np.bincount(picks.ravel(), minlength=rows * count).reshape(rows, count)


@lru_cache(maxsize=4)
def _counts(units: int, resamples: int, seed: int) -> np.ndarray:
    at_once = max(_WEIGHTS_AT_ONCE // 8 // units, 1)
    return np.concatenate([part.astype(np.int8) for part in draws(np.array([units]), resamples, at_once, seed)])


def _joined(units: Units, seed: int) -> Units:
    if units.count <= MOST_UNITS:
        return units
    block = np.append(np.random.default_rng(seed).permutation(units.count) % MOST_UNITS, NO_UNIT)
    first = block[units.first]
    if units.second is None:
        return replace(units, first=first, count=MOST_UNITS)
    second = block[units.second]
    return replace(units, first=first, second=np.where(second == first, NO_UNIT, second), count=MOST_UNITS)


def _values(statistic: Statistic, units: Units, seed: int, resamples: int, step: float) -> np.ndarray:
    """An item's weight is 1, plus a step for each further draw of its unit, or of either of its two."""
    members = [units.first] if units.second is None else [units.first, units.second]
    counts = _counts(units.count, resamples, seed)
    if isinstance(statistic, OfSums):
        totals = np.array([column.sum(dtype=np.float64) for column in statistic.columns])
        own = [sum(np.bincount(unit + 1, column, units.count + 1) for unit in members) for column in statistic.columns]
        by_unit = np.array(own)[:, 1:].T * step
        changes = [(part - 1.0) @ by_unit for part in _batches(counts, 8 * units.count)]
        return statistic.finish(*(totals + np.concatenate(changes)).T)
    values = []
    for part in _batches(counts, max(len(units.first), units.count)):
        weights = np.pad((part - 1.0) * step, ((0, 0), (0, 1))) + 1 / len(members)  # the last is NO_UNIT's
        values.append(statistic(np.sum([weights.take(unit, axis=1) for unit in members], axis=0)))
    return np.concatenate(values)


def _pair_scale(statistic: Statistic, units: Units, values: np.ndarray, seed: int) -> float:
    """A pair's own noise is counted twice, once for each member.

    That noise is measured by drawing the pairs themselves, and taken out once, as in a two-way clustered variance.
    """
    if units.second is None:
        return 1
    keys = np.minimum(units.first, units.second) * np.int64(units.count) + np.maximum(units.first, units.second)
    blocks = (seeded_hash(keys, seed, "pairs") % np.uint64(MOST_UNITS)).astype(np.int32)
    used = np.bincount(blocks, minlength=MOST_UNITS) > 0
    numbers = np.cumsum(used, dtype=np.int32) - 1
    own = np.where(units.second == NO_UNIT, NO_UNIT, numbers[blocks])
    of_pairs = _values(statistic, replace(units, first=own, second=None, count=int(used.sum())), seed, len(values), 0.5)
    noise, both = (Resamples(0, part, 0).variance for part in (of_pairs, values))
    leverage = 1 + 1 / units.degrees_of_freedom  # a unit pulls the estimate towards itself through both members
    return leverage * float(np.sqrt(max(1 - noise / both, 0.5))) if both > 0 else 1


def _batches(counts: np.ndarray, width: int) -> list[np.ndarray]:
    step = max(_WEIGHTS_AT_ONCE // width, 1)
    return [counts[start : start + step] for start in range(0, len(counts), step)]
