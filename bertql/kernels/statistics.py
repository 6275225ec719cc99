"""Statistics of weighted items. A weight says how often an item was drawn."""

from collections.abc import Callable, Sequence

import numpy as np

# From weights, resample x item, to a value for each resample. It is NaN where it is undefined.
type Statistic = Callable[[np.ndarray], np.ndarray]


def mean_of(values: np.ndarray) -> Statistic:
    values = np.asarray(values, np.float64)
    return lambda weights: ratio(weights @ values, weights.sum(axis=1))


def mean_of_means(groups: Sequence[np.ndarray]) -> Statistic:
    """The items are those of the groups, end to end."""
    edges = np.cumsum([len(values) for values in groups])[:-1]
    means = [mean_of(values) for values in groups]
    return lambda weights: np.mean(
        [mean(part) for mean, part in zip(means, np.split(weights, edges, axis=1), strict=True)], axis=0
    )


def spearman_of(x: np.ndarray, y: np.ndarray) -> Statistic:
    rankings = _ranking(x), _ranking(y)

    def statistic(weights: np.ndarray) -> np.ndarray:
        left, right = (ranking(weights) - weights.sum(axis=1, keepdims=True) / 2 for ranking in rankings)
        covariance, *squares = (np.vecdot(weights * a, b) for a, b in ((left, right), (left, left), (right, right)))
        return ratio(covariance, np.sqrt(squares[0] * squares[1]))

    return statistic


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
