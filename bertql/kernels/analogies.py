"""Search for b - a + c. Many questions share few words, so each word meets the targets once, not each question."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bertql.kernels.search import Block, Collector, Tile

_SIGNS = np.array([-1, 1, 1], np.float32)
_ERROR = 3e-5  # of a sum of three float32 cosines
_WORD_SCORES = 1 << 24
_TILE_SCORES = 1 << 19


class Analogies:
    """`words` are unit vectors. `terms` has a row for each question, with the places of its a, b and c among them."""

    def __init__(self, words: np.ndarray, terms: np.ndarray) -> None:
        from scipy.sparse import csr_array

        self.words = words
        starts = np.arange(0, terms.size + 1, len(_SIGNS))
        self._sums = csr_array((np.tile(_SIGNS, len(terms)), terms.ravel(), starts), (len(terms), len(words)))
        self.queries: np.ndarray = self._sums @ words

    def scan(self, blocks: Iterable[Block], excluded: np.ndarray, collectors: Sequence[Collector]) -> None:
        """Show the collectors every score. `excluded` has a row for each question, of targets that cannot match."""
        for block in _narrowed(blocks, max(1, _WORD_SCORES // len(self.words))):
            cosines, width = self.words @ block.vectors.T, len(block.vectors)
            step = max(1, _TILE_SCORES // width)
            for start in range(0, len(self.queries), step):
                rows = slice(start, min(start + step, len(self.queries)))
                scores = self._sums[rows] @ cosines
                columns = excluded[rows] - block.start
                question, term = np.nonzero((columns >= 0) & (columns < width))
                own = columns[question, term]
                scores[question, own] = -np.inf
                ones = np.ones(len(scores), np.float32)
                tile = Tile(rows, self.queries[rows], block, scores, scores.max(axis=1), _ERROR * ones, ones)
                for collector in collectors:
                    collector.update(tile)


def _narrowed(blocks: Iterable[Block], rows: int) -> Iterator[Block]:
    for block in blocks:
        for start in range(0, len(block.vectors), rows):
            yield Block(block.start + start, block.vectors[start : start + rows], block.largest_norm)
