"""Searching a set. There are several physical paths and one meaning.

A batch of queries is a blocked matrix product. A single cosine query gets a shortlist instead: from LanceDB's exact
search the first time, and from a prefilter in memory when the set is searched again. With APPROX, the index gives it.
Every path ends in the same float64 scoring, so the exact ones agree to the bit.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial

import numpy as np

from bertql.common.text import byte_size
from bertql.engine import shortlists
from bertql.engine.cache import Cache
from bertql.engine.metrics import metric_named
from bertql.engine.sets import BLOCK_ROWS, SumOf, VectorSet
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet, population_of
from bertql.kernels.prefilter import Prefilter
from bertql.kernels.search import QUERY_ROWS, Block, Queries, TopK, paired_products, scan

_NO_HUBNESS = np.empty(0)
_QUERY_BATCH = 32768
_CACHEABLE = 0.9  # of the cache's budget
_PREFILTER_SAMPLE = 4096
_LONGEST_SHORTLIST = 1 / 16  # of a set that can be scanned from the cache instead
# The index answers queries one by one. Past both of these, a shared matrix product is faster.
_MOST_INDEXED_QUERIES, _INDEX_COST_IN_ROWS = 100, 2_000_000

# Gives ascending positions for a unit query and a k, or None if the set must be scanned after all.
Shortlister = Callable[[np.ndarray, int], np.ndarray | None]


class Path(Enum):
    FLAT = "LanceDB's exact search"
    PREFILTER = "a quantised prefilter in memory, then exact scores"
    INDEX = "LanceDB's approximate index, then exact scores"
    PRODUCT = "a blocked matrix product"


@dataclass(frozen=True)
class Matches:
    """A row a query. Positions are -1 past the last target."""

    positions: np.ndarray
    similarities: np.ndarray


@dataclass(frozen=True)
class Search:
    """With `skip_own`, a stored vector never matches its own row."""

    space: Space
    queries: VectorSet
    target: VectorSet
    skip_own: bool = False
    approximate: bool = False

    def nearest(self, k: int) -> Matches:
        k = min(k, len(self.target))
        shortlister, metric = self._shortlister(), self.space.metric
        positions, similarities = [], []
        for batch in self.batches():
            vectors = self.space.vectors(self.queries, batch)
            queries, top = metric.as_queries(vectors), TopK(len(batch), k)
            if shortlister is None or not self._fill_from_shortlists(shortlister, batch, queries, top):
                top = TopK(len(batch), k)  # some rows may have been filled
                self.scan(batch, [Queries(queries, [top])])
            positions.append(top.positions)
            hubness = self._query_hubness[batch] if metric.hub_neighbours else _NO_HUBNESS
            similarities.append(metric.similarities(top.scores, vectors, hubness))
        return Matches(np.concatenate(positions), np.concatenate(similarities))

    @cached_property
    def path(self) -> Path:
        """Chosen once, so that EXPLAIN names the path that `nearest` takes."""
        if self._uses_index:
            return Path.INDEX
        if self._can_prefilter and self._cache.is_repeated(self._prefilter_key, 1):
            return Path.PREFILTER
        return Path.FLAT if self._can_use_lance else Path.PRODUCT

    def describe(self, goal: str, path: Path | None = None) -> str:
        how = (path := path or self.path).value
        if path is Path.PRODUCT:
            how += f" over {byte_size(self._target_bytes)} of vectors"
            how += ", which is exact and here no slower than the index" * self.approximate
        return f"{goal}: {len(self.queries):,} x {len(self.target):,} vectors, by {how}"

    def batches(self) -> Iterator[np.ndarray]:
        total = len(self.queries)
        return (np.arange(start, min(start + _QUERY_BATCH, total)) for start in range(0, total, _QUERY_BATCH))

    def scan(self, batch: np.ndarray, variants: Sequence[Queries]) -> None:
        own = self._own_rows
        scan(variants, self._blocks(), own and (own[0] - batch[0], own[1]))

    def scores(self, queries: np.ndarray, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The final scores of these queries' rows with the targets at these positions."""
        scores = np.empty(len(rows))
        for start in range(0, len(rows), BLOCK_ROWS):
            part = slice(start, start + BLOCK_ROWS)
            targets = self._targets(positions[part])
            scores[part] = paired_products(queries, targets, rows[part], np.arange(len(targets)))
        return scores

    def _shortlister(self) -> Shortlister | None:
        target = self.target
        if not isinstance(target, StoredSet):
            return None
        layer = target.collection.stored_layer(self.space.layer.members[0])
        if self.path is Path.INDEX:
            return partial(shortlists.by_index, target, layer)
        if self.path is Path.PREFILTER:
            size = Prefilter.size(len(target), target.width)
            return partial(self._by_prefilter, self._cache.get(self._prefilter_key, self._prefilter, size))
        if self._can_prefilter:
            self._cache.note_request(self._prefilter_key)
        return partial(shortlists.by_flat_search, target, layer) if self.path is Path.FLAT else None

    def _fill_from_shortlists(
        self, shortlister: Shortlister, batch: np.ndarray, queries: np.ndarray, top: TopK
    ) -> bool:
        for row, query in enumerate(queries):
            own = batch[:0]
            if self._own_rows:
                is_own = self._own_rows[0] == int(batch[row])
                own = self._own_rows[1][is_own]
            candidates = shortlister(query, top.k + len(own)) if query.any() else None
            if candidates is None:
                return False
            candidates = candidates[(candidates != own[:, None]).all(axis=0)]
            scores = self.scores(queries, np.full(len(candidates), row), candidates)
            order = np.argsort(-scores, kind="stable")[: top.k]
            top.positions[row, : len(order)], top.scores[row, : len(order)] = candidates[order], scores[order]
        return True

    def _by_prefilter(self, prefilter: Prefilter, query: np.ndarray, k: int) -> np.ndarray | None:
        shortlist = prefilter.shortlist(query, k, self._targets)
        is_long = len(shortlist) > max(QUERY_ROWS, _LONGEST_SHORTLIST * len(self.target))
        return None if is_long and 2 * self._target_bytes < self._cache.budget else shortlist

    def _prefilter(self) -> Prefilter:
        size = len(self.target)
        sample = self._targets(np.arange(0, size, 1 + size // _PREFILTER_SAMPLE))
        return Prefilter(sample, map(self._targets, self.target.blocks()), size, self._cache.budget / 2)

    def _blocks(self) -> Iterator[Block]:
        def read(positions: np.ndarray) -> Block:
            return Block.of(int(positions[0]), self._targets(positions))

        # For many queries, reading the targets again costs next to nothing beside the product.
        worth_keeping = len(self.queries) <= QUERY_ROWS and self._target_bytes < _CACHEABLE * self._cache.budget
        for positions in self.target.blocks():
            if self._cache_key is not None and worth_keeping:
                yield self._cache.get((self._cache_key, int(positions[0])), partial(read, positions))
            else:
                yield read(positions)

    def _targets(self, positions: np.ndarray) -> np.ndarray:
        hubness = self._target_hubness[positions] if self.space.metric.hub_neighbours else _NO_HUBNESS
        return self.space.metric.as_targets(self.space.vectors(self.target, positions), hubness)

    @property
    def _is_one_cosine_query(self) -> bool:
        return isinstance(self.target, StoredSet) and len(self.queries) == 1 and self.space.metric.is_plain_cosine

    @property
    def _is_widely_filtered(self) -> bool:
        target = self.target
        return isinstance(target, StoredSet) and target.ids is not None and len(target) > shortlists.MOST_FILTERED_ROWS

    @property
    def _can_use_lance(self) -> bool:
        as_stored = len(self.space.layer.members) == 1 and not self.space.shift.moves(self.target.leaves[0])
        return self._is_one_cosine_query and as_stored and not self._is_widely_filtered

    @property
    def _can_prefilter(self) -> bool:
        size = Prefilter.size(len(self.target), self.target.leaves[0].width)
        return self._is_one_cosine_query and size < _CACHEABLE * self._cache.budget

    @property
    def _uses_index(self) -> bool:
        if not self.approximate or not isinstance(self.target, StoredSet):
            return False
        pays = len(self.queries) <= _MOST_INDEXED_QUERIES or len(self.target) > _INDEX_COST_IN_ROWS
        return pays and (self.target.ids is None or self._is_widely_filtered)

    @property
    def _cache(self) -> Cache:
        return self.target.leaves[0].session.cache

    @property
    def _prefilter_key(self) -> Hashable:
        return "prefilter", self._cache_key

    @property
    def _target_bytes(self) -> int:
        return 4 * len(self.target) * self.target.leaves[0].width

    @cached_property
    def _query_hubness(self) -> np.ndarray:
        return self._hubness(self.queries, self.target)

    @cached_property
    def _target_hubness(self) -> np.ndarray:
        measure = partial(self._hubness, self.target, self._domain)
        return measure() if self._cache_key is None else self._cache.get(("hubness", self._cache_key), measure)

    def _hubness(self, members: VectorSet, neighbours: VectorSet) -> np.ndarray:
        cosine = Space(self.space.layer, self.space.shift, metric_named())
        matches = Search(cosine, members, neighbours, self.skip_own).nearest(self.space.metric.hub_neighbours)
        filled = matches.positions >= 0
        return (matches.similarities * filled).sum(axis=1) / np.maximum(filled.sum(axis=1), 1)

    @cached_property
    def _domain(self) -> VectorSet:
        """What CSLS measures hubs against: the queries' whole table, so that no query changes another's matches.

        For a vector that is not stored, its collection's vocabulary stands in, or else the target.
        """
        if isinstance(self.queries, StoredSet):
            return self.queries.unfiltered
        return population_of(self.queries.leaves[0]) or self.target

    @cached_property
    def _cache_key(self) -> Hashable:
        sets = [self.target, self._domain] if self.space.metric.hub_neighbours > 0 else [self.target]
        stored = [
            (members.identity, self.space.shift.cache_key(members))
            for members in sets
            if isinstance(members, StoredSet)
        ]
        exclusion = self.skip_own and self.space.metric.hub_neighbours > 0
        return (*stored, self.space.layer, self.space.metric, exclusion) if len(stored) == len(sets) else None

    @cached_property
    def _own_rows(self) -> tuple[np.ndarray, np.ndarray] | None:
        """(query, target) pairs that are one stored row. A sum counts as each of its terms."""
        target = self.target
        if not self.skip_own or not isinstance(target, StoredSet):
            return None
        terms = _terms(self.queries)
        own = [
            members for members in terms if isinstance(members, StoredSet) and members.table_name == target.table_name
        ]
        if not own:
            return None
        rows = np.concatenate([np.arange(len(members)) for members in own])
        positions = np.concatenate([target.positions_of(members.all_ids) for members in own])
        return rows[positions >= 0], positions[positions >= 0]


def _terms(members: VectorSet) -> list[VectorSet]:
    return [inner for _, term in members.terms for inner in _terms(term)] if isinstance(members, SumOf) else [members]
