"""Statistics of weighted items. A weight says how often an item was drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

# From weights, resample x item, to a value for each resample. It is NaN where it is undefined.
type Statistic = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class OfSums:
    """A statistic that needs only the weighted sum of each column. It is resampled from each unit's sums."""

    columns: Sequence[np.ndarray]  # each has a number for each item
    finish: Callable[..., np.ndarray]  # from the sums, which each have a number for each resample
    is_share: bool = False

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        return self.finish(*(weights @ np.asarray(column, np.float64) for column in self.columns))


def mean_of(values: np.ndarray) -> Statistic:
    return OfSums((values, np.broadcast_to(1.0, len(values))), ratio, is_share=values.dtype == bool)


def mean_of_means(groups: Sequence[np.ndarray]) -> Statistic:
    """The items are those of the groups, end to end."""
    values = np.concatenate(groups)
    group_of = np.repeat(np.arange(len(groups)), [len(own) for own in groups])
    members = [group_of == group for group in range(len(groups))]

    def finish(*sums: np.ndarray) -> np.ndarray:
        totals, counts = np.split(np.array(sums), 2)
        return ratio(totals, counts).mean(axis=0)

    return OfSums([*(values * own for own in members), *members], finish, is_share=values.dtype == bool)


def spearman_of(x: np.ndarray, y: np.ndarray) -> Statistic:
    rankings = _ranking(x), _ranking(y)

    def statistic(weights: np.ndarray) -> np.ndarray:
        left, right = (ranking(weights) - weights.sum(axis=1, keepdims=True) / 2 for ranking in rankings)
        covariance, *squares = (np.vecdot(weights * a, b) for a, b in ((left, right), (left, left), (right, right)))
        return ratio(covariance, np.sqrt(squares[0] * squares[1]))

    return statistic


def restricted(statistic: Statistic, kept: np.ndarray, items: int) -> Statistic:
    """The statistic of only the `kept` items, in that order."""
    if isinstance(statistic, OfSums):
        return replace(statistic, columns=[column[kept] for column in statistic.columns])

    def of_kept(weights: np.ndarray) -> np.ndarray:
        padded = np.zeros((len(weights), items))
        padded[:, kept] = weights
        return statistic(padded)

    return of_kept


def difference_of(one: Statistic, other: Statistic) -> Statistic:
    """Of two statistics of the same items."""
    if isinstance(one, OfSums) and isinstance(other, OfSums):
        split = len(one.columns)
        return OfSums(
            [*one.columns, *other.columns], lambda *sums: one.finish(*sums[:split]) - other.finish(*sums[split:])
        )
    return lambda weights: one(weights) - other(weights)


def ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    return np.divide(numerators, denominators, out=np.full(np.shape(numerators), np.nan), where=denominators != 0)


def _ranking(values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Each item's rank in each resample, less one half. Equal values share the mean of their ranks."""
    order = np.argsort(values, kind="stable")
    _, starts, tie_of = np.unique(values[order], return_index=True, return_inverse=True)
    tie_of_item = tie_of[np.argsort(order)]

    def ranks(weights: np.ndarray) -> np.ndarray:
        tied = np.add.reduceat(weights[:, order], starts, axis=1, dtype=np.float64)
        return (np.cumsum(tied, axis=1) - tied / 2)[:, tie_of_item]

    return ranks
