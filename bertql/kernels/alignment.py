"""Word alignment from a line's matrix of cosines (Jalili Sabet et al., 2020), and its error rate."""

from collections.abc import Callable, Mapping

import numpy as np

from bertql.kernels.statistics import OfSums, Statistic, ratio

# From a source x target matrix of cosines to the rows and the columns of its links, in reading order.
type Aligner = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_HALF_LINKED = 0.9  # the paper's alpha: the weight of a pair in which one token already has a link
_DECIMALS = 12  # a product's last bits depend on a row's place, and would break ties between equal vectors


def cosine_matrix(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A zero vector has cosine 0 with everything."""
    source, target = source.astype(np.float64), target.astype(np.float64)
    squares = np.vecdot(source, source)[:, None] * np.vecdot(target, target)
    squares[squares == 0] = 1
    return (source @ target.T / np.sqrt(squares)).round(_DECIMALS)


def argmax(cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tokens that are each other's nearest. Of equals, the first is the nearest."""
    nearest_target, nearest_source = cosines.argmax(axis=1), cosines.argmax(axis=0)
    (rows,) = (nearest_source[nearest_target] == np.arange(len(cosines))).nonzero()
    return rows, nearest_target[rows]


def itermax(cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two rounds of argmax. As in SimAlign, the second needs three tokens on each side, and one without a link."""
    rows, columns = argmax(cosines)
    if min(cosines.shape) <= max(2, len(rows)):
        return rows, columns
    linked_tokens = np.zeros(cosines.shape, np.int8)
    linked_tokens[rows] += 1
    linked_tokens[:, columns] += 1
    weights = np.array([1, _HALF_LINKED, 0])[linked_tokens]
    links = np.zeros(cosines.shape, bool)
    links[argmax(weights * (cosines + 1) / 2)] = True
    links &= weights > 0
    links[rows, columns] = True
    rows, columns = links.nonzero()
    return rows, columns


def match(cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The one-to-one links, for every token of the shorter side, whose cosines have the greatest sum."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(cosines, maximize=True)


ALIGNERS: Mapping[str, Aligner] = {"argmax": argmax, "itermax": itermax, "match": match}


def error_rate_of(sure: np.ndarray, possible: np.ndarray, wrong: np.ndarray, missed: np.ndarray) -> Statistic:
    """AER (Och and Ney), from each line's counts: of its links by what the gold calls them, and of missed sure ones."""
    return OfSums((wrong + missed, 2 * sure + possible + wrong + missed), ratio)
