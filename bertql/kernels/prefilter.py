"""A quantised prefilter, which rules most unit vectors out of one query's top k without reading them.

Between unit vectors, a higher cosine is a shorter distance, and distances can be bounded:

- A vector lies within a known radius of its int8 code. By the triangle inequality, the distance between two codes is
  off by no more than their two radii.
- A sketch is a vector's leading principal coordinates and the length of the rest. Two sketches are never further apart
  than their vectors. They rule out few rows where the variance is spread evenly, so a sample decides on their width, or
  that there are none.

A row is ruled out only when k others are certainly nearer, so scoring the remaining rows gives the exact answer.
"""

from collections.abc import Callable, Iterable

import numpy as np

from bertql.kernels.codes import Codes, squared_lengths

_SKETCH_ROWS_PER_DIMENSION = 8  # with fewer, finding the principal axes costs more than it saves
_SKETCH_SHARES = (1 / 6, 1 / 4, 1 / 3, 1 / 2)  # of the width
_SEEDS = 64
# Both are against the time that a scan takes for as many whole codes.
_GATHERING_COST, _SKETCHING_COST = 6, 0.25
_MOST_GATHERED = 0.4  # past this share of the codes, picking them out is slower than reading all
_TRIAL_QUERIES, _USUAL_K = 64, 10


class _Sketches:
    """The leading coordinates are int8 codes too, so the bound allows for their radii."""

    def __init__(self, axes: np.ndarray, rows: int, slack: float) -> None:
        self._axes, self._slack = np.ascontiguousarray(axes), slack
        self._codes = Codes(rows, len(axes), packed=True)
        self._terms = np.empty((4, rows), np.float32)
        self.nbytes = self._codes.nbytes + self._terms.nbytes

    def write(self, start: int, centred: np.ndarray) -> None:
        rows, leading, squares = slice(start, start + len(centred)), centred @ self._axes.T, squared_lengths(centred)
        self._codes.write(start, leading)
        rest = self._rest(squares, leading)
        self._terms[:, rows] = self._codes.radii[rows], np.sqrt(self._codes.squares[rows]), rest, squares

    def least_squared_distances(self, centred: np.ndarray) -> np.ndarray:
        leading, square = np.einsum("ij,kj->ik", centred, self._axes), squared_lengths(centred)
        code = Codes.of(leading)
        # a·b = code(a)·code(b) + (a - code(a))·b + code(a)·(b - code(b)), and Cauchy-Schwarz bounds the last two.
        lengths = np.concatenate([np.sqrt(squared_lengths(leading)), code.radii, self._rest(square, leading)])
        least = self._codes.products(code, factor=-2)
        least += np.einsum("ji,j->i", self._terms, np.append(-2 * lengths, np.float32(1)))
        least += square[0] - 2 * self._slack
        return least

    def _rest(self, squares: np.ndarray, leading: np.ndarray) -> np.ndarray:
        """No less than the length of what the axes leave out."""
        return np.sqrt(np.maximum(squares - squared_lengths(leading), 0) + self._slack)


class Prefilter:
    """`sample` is drawn from the `rows` vectors that `blocks` then gives in order. It affects only the speed."""

    size = staticmethod(Codes.size)  # in bytes, without sketches

    def __init__(self, sample: np.ndarray, blocks: Iterable[np.ndarray], rows: int, most_bytes: float) -> None:
        width = sample.shape[1]
        self._slack = (
            4 * float(np.finfo(np.float32).eps) * (width + 16)
        )  # the most that float32 moves a squared distance
        self._centre = sample.mean(axis=0)
        may_sketch = rows >= _SKETCH_ROWS_PER_DIMENSION * width and 2 * self.size(rows, width) <= most_bytes
        axes = _best_axes(sample - self._centre, rows, self._slack) if may_sketch else None
        self._sketches = None if axes is None else _Sketches(axes, rows, self._slack)
        self._codes = Codes(rows, width, packed=axes is None)
        start = 0
        for block in blocks:
            self._add(start, block)
            start += len(block)
        self._widest_radius = float(self._codes.radii.max())

    @property
    def nbytes(self) -> int:
        return self._codes.nbytes + (self._sketches.nbytes if self._sketches else 0)

    def shortlist(self, query: np.ndarray, k: int, read: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Ascending positions that include the unit query's k nearest, and all that tie with them.

        `read` gives the vectors at some positions.
        """
        centred, total, radii = (query - self._centre)[None], len(self._codes.steps), self._codes.radii
        code, k, rows = Codes.of(centred), min(k, total), None
        if self._sketches and 4 * (seeds := _SEEDS + 2 * k) < total:
            least = self._sketches.least_squared_distances(centred)
            likely = _lowest(least, seeds)
            near = np.flatnonzero(least <= self._reach(code, likely, self._squared_distances(code, likely), k) ** 2)
            rows = near if len(near) < _MOST_GATHERED * total else None
        squares = self._squared_distances(code, rows)
        if rows is None:  # one threshold for all is far quicker than one for each
            likely = _lowest(squares, k)
            reach = self._reach(code, likely, squares[likely], k) + float(code.radii[0])
            rows = np.flatnonzero(squares <= (reach + self._widest_radius) ** 2 + self._slack)
            squares = squares[rows]
        least = np.sqrt(np.maximum(squares - self._slack, 0)) - radii[rows] - code.radii[0]
        is_near = least <= self._reach(code, rows, squares, k)
        if np.count_nonzero(is_near) > _SEEDS + 4 * k:  # the true distances of k rows halve the margin for error
            cosines = np.einsum("ij,j->i", read(rows[np.argpartition(squares, k - 1)[:k]]), query)
            is_near &= least <= (max(2 - 2 * float(cosines.min()), 0) + 2 * self._slack) ** 0.5
        return rows[is_near]

    def _squared_distances(self, code: Codes, rows: np.ndarray | None) -> np.ndarray:
        squares = self._codes.products(code, rows, factor=-2)
        squares += self._codes.squares if rows is None else self._codes.squares[rows]
        squares += code.squares[0]
        return squares

    def _reach(self, code: Codes, rows: np.ndarray, squares: np.ndarray, k: int) -> float:
        """A distance that k of these rows are certainly within."""
        furthest = np.sqrt(squares + self._slack) + self._codes.radii[rows]
        furthest.partition(k - 1)
        return float((furthest[k - 1] + code.radii[0]) ** 2 + self._slack) ** 0.5

    def _add(self, start: int, block: np.ndarray) -> None:
        centred = block - self._centre
        self._codes.write(start, centred)
        # A zero vector is at distance 1 from a query, but its cosine of 0 puts it at the root of 2.
        self._codes.radii[start : start + len(block)] += squared_lengths(block) < 0.5
        if self._sketches:
            self._sketches.write(start, centred)


def _lowest(values: np.ndarray, count: int) -> np.ndarray:
    """Where at least `count` of the lowest values are. Several times faster than argpartition."""
    lanes = min(max(16 * count, 1024), len(values))
    troughs = values[: len(values) // lanes * lanes].reshape(-1, lanes).min(axis=0)
    troughs.partition(count - 1)
    return np.flatnonzero(values <= troughs[count - 1])


def _best_axes(centred: np.ndarray, rows: int, slack: float) -> np.ndarray | None:
    """The principal axes, as rows, whose sketches answer the sample's own queries at the least cost, if any pay."""
    width, queries = centred.shape[1], centred[:: 1 + len(centred) // _TRIAL_QUERIES]
    axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))[1].T[::-1].astype(np.float32)
    distances = squared_lengths(queries)[:, None] + squared_lengths(centred) - 2 * queries @ centred.T
    place = min(max(1, round(_USUAL_K * len(centred) / rows)), len(centred) - 1)  # a query itself is at place 0
    reaches = np.partition(distances, place)[:, place]
    costs = {0: 1.0}
    for share in _SKETCH_SHARES:
        count = max(1, round(share * width))
        sketches = _Sketches(axes[:count], len(centred), slack)
        sketches.write(0, centred)
        least = np.array([sketches.least_squared_distances(query[None]) for query in queries])
        gathered = np.minimum((least <= reaches[:, None]).mean(axis=1), _MOST_GATHERED).mean()
        scanned = Codes.size(1, count) / Codes.size(1, width)
        costs[count] = _SKETCHING_COST + scanned + _GATHERING_COST * float(gathered)
    return axes[:count] if (count := min(costs, key=costs.__getitem__)) else None
