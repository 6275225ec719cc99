"""Linear centred kernel alignment (Kornblith et al., 2019) of many pairs of matrices at once, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, combinations_with_replacement

import numpy as np

from bertql.kernels.statistics import ratio

HELD_BYTES = 1 << 29
_BLOCK_BYTES = 1 << 26
_BLOCK_ROWS = 4096
_TILE_ROWS = 512

type Pair = tuple[Matrix, Matrix]


@dataclass(frozen=True, eq=False)
class Matrix:
    """Rows that are read when they are needed. `width` is for planning, and may be too large."""

    read: Callable[[slice], np.ndarray]
    rows: int
    width: int

    def blocks(self, step: int) -> Iterator[np.ndarray]:
        """About centred, and of a size whose fourth power float32 can hold. CKA ignores both changes."""
        first = self.read(slice(0, step))
        centre = first.mean(axis=0, dtype=np.float64).astype(np.float32)
        scale = np.float32(1 / (max(first.max(), -first.min()) or 1))
        for start in range(0, self.rows, step):
            block = (self.read(slice(start, start + step)) if start else first) - centre
            block *= scale
            yield block


def linear_cka(pairs: Sequence[Pair]) -> np.ndarray:
    """NaN where all of a matrix's rows are equal. All the matrices have the same number of rows."""
    matrices = _matrices(pairs)
    rows, width = matrices[0].rows, max(matrix.width for matrix in matrices)
    # A Gram matrix serves all of its pairs, while each pair needs a cross-covariance of its own.
    fits = 4 * rows * width * len(matrices) <= HELD_BYTES
    if fits and len(matrices) * rows < (2 * len(pairs) + len(matrices)) * width:
        return _by_grams(pairs)
    most = max(3, HELD_BYTES // (4 * width**2))
    at_once = len(pairs) if len(pairs) + len(matrices) <= most else max(1, most - len(matrices), most // 3)
    return np.concatenate([_Covariances(batch).cka for batch in batched(pairs, at_once, strict=False)])


def cka_influences(x: Matrix, y: Matrix) -> np.ndarray:
    """How the CKA changes with each row's share of all the rows."""
    moments = _Covariances([(x, y)])
    xy, xx, yy = (moments.centred(pair) for pair in ((x, y), (x, x), (y, y)))
    size_x, size_y = _squared_norm(xx), _squared_norm(yy)
    if not size_x * size_y:
        return np.full(x.rows, np.nan)
    parts = []
    for left, right in zip(x.blocks(moments.step), y.blocks(moments.step), strict=True):
        left -= moments.means[x]
        right -= moments.means[y]
        shared = 2 * np.vecdot(left @ xy, right) / np.sqrt(size_x * size_y)
        own = np.vecdot(left @ xx, left) / np.float64(size_x) + np.vecdot(right @ yy, right) / np.float64(size_y)
        parts.append(x.rows * (shared - moments.cka[0] * own))
    return np.concatenate(parts)


class _Covariances:
    """Sums of products, from one pass over the rows."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.pairs, matrices = pairs, _matrices(pairs)
        self.step = max(_TILE_ROWS, min(_BLOCK_ROWS, _BLOCK_BYTES // (4 * sum(one.width for one in matrices))))
        self.means = dict.fromkeys(matrices, np.zeros(()))
        self._products: dict[Pair, np.ndarray] = {}
        wanted = dict.fromkeys([*pairs, *((one, one) for one in matrices)])
        for blocks in zip(*(matrix.blocks(self.step) for matrix in matrices), strict=True):
            block_of = dict(zip(matrices, blocks, strict=True))
            for matrix, block in block_of.items():
                self.means[matrix] = self.means[matrix] + block.sum(axis=0, dtype=np.float64) / matrix.rows
            for x, y in wanted:
                product = block_of[x].T @ block_of[y]
                if self._products.setdefault((x, y), product) is not product:
                    self._products[x, y] += product

    def centred(self, pair: Pair) -> np.ndarray:
        left, right = (self.means[matrix].astype(np.float32) for matrix in pair)
        return self._products[pair] - np.outer(pair[0].rows * left, right)

    @cached_property
    def cka(self) -> np.ndarray:
        sizes = {pair: _squared_norm(self.centred(pair)) for pair in self._products}
        return _aligned([(sizes[x, y], sizes[x, x], sizes[y, y]) for x, y in self.pairs])


def _by_grams(pairs: Sequence[Pair]) -> np.ndarray:
    """The Gram matrices exist a tile at a time, and only above their diagonal."""
    place = {matrix: index for index, matrix in enumerate(_matrices(pairs))}
    centred = [next(matrix.blocks(matrix.rows)) for matrix in place]
    tiles = [slice(start, start + _TILE_ROWS) for start in range(0, len(centred[0]), _TILE_ROWS)]
    inner, buffer = np.zeros((len(place), len(place))), np.empty(len(place) * _TILE_ROWS**2, np.float32)
    for rows, columns in combinations_with_replacement(tiles, 2):
        shape = len(place), len(centred[0][rows]), len(centred[0][columns])
        grams = buffer[: np.prod(shape)].reshape(shape)
        for matrix, gram in zip(centred, grams, strict=True):
            np.matmul(matrix[rows], matrix[columns].T, out=gram)
        flat = grams.reshape(len(place), -1)
        inner += (1 if rows == columns else 2) * (flat @ flat.T)
    places = [(place[x], place[y]) for x, y in pairs]
    return _aligned([(inner[x, y], inner[x, x], inner[y, y]) for x, y in places])


def _matrices(pairs: Sequence[Pair]) -> list[Matrix]:
    return list(dict.fromkeys(matrix for pair in pairs for matrix in pair))


def _squared_norm(matrix: np.ndarray) -> float:
    return float(np.vecdot(matrix, matrix).sum(dtype=np.float64))


def _aligned(sizes: Sequence[tuple[float, float, float]]) -> np.ndarray:
    shared, of_x, of_y = np.array(sizes).T
    return ratio(shared, np.sqrt(of_x * of_y)).clip(0, 1)
