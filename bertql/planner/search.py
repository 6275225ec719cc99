"""Searching a set. There are two physical paths and one meaning.

LanceDB's own search serves a first single query, and sets too large to cache. A blocked matrix product over cached
vectors serves repeated and batch queries. Both end in the same float64 scoring, so they agree exactly.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bertql.kernels.geometry import as_queries, as_targets
from bertql.kernels.search import Block, Collector, Ranks, TopK, paired_products, scan
from bertql.planner.sets import StoredSet, SumOf, VectorSet
from bertql.planner.shifts import whole_vocabulary
from bertql.planner.space import Space

CSLS_NEIGHBOURS = 10
_QUERY_BATCH = 32768
_LANCE_PREFILTER_IDS = 10_000
_LANCE_SPARE_ROWS = 16
_LANCE_ERROR = 1e-3  # twice the most that rounding the query to float16 can change a cosine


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

    def nearest(self, k: int) -> Matches:
        k = min(k, len(self.target))
        use_lance = self.uses_lance
        if self._cache_key is not None:
            self.target.leaves[0].session.cache.get(("searched", self._cache_key), bool)
        positions, similarities = [], []
        for batch, vectors in self._query_batches():
            queries, top = as_queries(vectors, self.space.metric), TopK(len(batch), k)
            if not (use_lance and self._lance_top(vectors, queries, top)):
                self._scan(batch, queries, [top])
            positions.append(top.positions)
            similarities.append(self._similarities(top.scores, vectors, batch))
        return Matches(np.concatenate(positions), np.concatenate(similarities))

    def rank(self, query_of: np.ndarray, answers: np.ndarray, with_nearest: bool) -> tuple[np.ndarray, ...]:
        """Each query's best-placed answer, its rank and, if wanted, the nearest target. `query_of` ascends."""
        found = []
        for batch, vectors in self._query_batches():
            queries = as_queries(vectors, self.space.metric)
            own = slice(*np.searchsorted(query_of, [batch[0], batch[-1] + 1]))
            rows, wanted = query_of[own] - batch[0], answers[own]
            scores = np.empty(len(rows))
            for block in self._blocks():
                inside = (wanted >= block.start) & (wanted < block.start + len(block.vectors))
                scores[inside] = paired_products(queries, block.vectors, rows[inside], wanted[inside] - block.start)
            order = np.lexsort((wanted, -scores, rows))
            best = order[np.searchsorted(rows[order], np.arange(len(batch)))]
            ranks, top = Ranks(wanted[best], scores[best]), TopK(len(batch), 1)
            self._scan(batch, queries, [ranks, top] if with_nearest else [ranks])
            found.append((ranks.positions, ranks.ranks, top.positions[:, 0]))
        return tuple(np.concatenate(column) for column in zip(*found, strict=True))

    @property
    def uses_lance(self) -> bool:
        target = self.target
        if not isinstance(target, StoredSet) or len(self.queries) > 1 or self.space.metric != "cosine":
            return False
        if len(self.space.layer.members) > 1 or self.space.shift.moves(target):
            return False
        if target.ids is not None and len(target) > _LANCE_PREFILTER_IDS:
            return False
        cache = target.session.cache
        return self.cached_bytes > cache.budget * 0.9 or ("searched", self._cache_key) not in cache

    @property
    def cached_bytes(self) -> int:
        return 4 * len(self.target) * self.target.leaves[0].model.width

    def _query_batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(self.queries), _QUERY_BATCH):
            batch = np.arange(start, min(start + _QUERY_BATCH, len(self.queries)))
            yield batch, self.space.vectors(self.queries, batch)

    def _scan(self, batch: np.ndarray, queries: np.ndarray, collectors: Sequence[Collector]) -> None:
        own = self._own_rows
        scan(queries, self._blocks(), collectors, own and (own[0] - batch[0], own[1]))

    def _blocks(self) -> Iterator[Block]:
        def read(positions: np.ndarray) -> Block:
            hubness = self._target_hubness[positions] if self.space.metric == "csls" else None
            vectors = as_targets(self.space.vectors(self.target, positions), self.space.metric, hubness)
            return Block.of(int(positions[0]), vectors)

        cache = self.target.leaves[0].session.cache
        for positions in self.target.blocks():
            key = (self._cache_key, int(positions[0]))
            yield read(positions) if self._cache_key is None else cache.get(key, partial(read, positions))

    def _lance_top(self, vectors: np.ndarray, queries: np.ndarray, top: TopK) -> bool:
        """Fill `top` from LanceDB's candidates, unless a row that it left out could tie with them."""
        target = self.target
        assert isinstance(target, StoredSet)
        own = self._own_rows[1] if self._own_rows else np.empty(0, np.int64)
        wanted = 2 * top.k + len(own) + _LANCE_SPARE_ROWS
        while vectors.any() and wanted <= _LANCE_PREFILTER_IDS:
            ids = target.table.nearest(self.space.layer.members[0], queries[0], wanted, target.ids)
            candidates = np.setdiff1d(target.positions_of(ids), own)
            if not len(candidates):
                break
            targets = as_targets(self.space.vectors(target, candidates), "cosine")
            scores = paired_products(queries, targets, np.zeros_like(candidates), np.arange(len(candidates)))
            order = np.lexsort((candidates, -scores))[: top.k]
            if len(ids) == len(target) or scores[order[-1]] - scores.min() > _LANCE_ERROR:
                top.positions[0, : len(order)], top.scores[0, : len(order)] = candidates[order], scores[order]
                return True
            wanted *= 16
        return False

    def _similarities(self, scores: np.ndarray, vectors: np.ndarray, batch: np.ndarray) -> np.ndarray:
        if self.space.metric == "euclidean":
            squared_norms = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)
            return -np.sqrt(np.maximum(squared_norms[:, None] - 2 * scores, 0))
        if self.space.metric == "csls":
            return scores - self._query_hubness[batch, None]
        return scores.clip(-1, 1)

    @cached_property
    def _query_hubness(self) -> np.ndarray:
        return self._hubness(self.queries, self.target)

    @cached_property
    def _target_hubness(self) -> np.ndarray:
        return self._hubness(self.target, self._domain)

    def _hubness(self, members: VectorSet, neighbours: VectorSet) -> np.ndarray:
        cosine = Space(self.space.layer, self.space.shift, "cosine")
        matches = Search(cosine, members, neighbours, self.skip_own).nearest(CSLS_NEIGHBOURS)
        filled = matches.positions >= 0
        return (matches.similarities * filled).sum(axis=1) / np.maximum(filled.sum(axis=1), 1)

    @cached_property
    def _domain(self) -> VectorSet:
        """What CSLS measures hubs against: the queries' whole table, so that no query changes another's matches.

        For a vector that is not stored, its collection's vocabulary stands in, or else the target.
        """
        if isinstance(self.queries, StoredSet):
            return self.queries.unfiltered
        return whole_vocabulary(self.queries.leaves[0]) or self.target

    @cached_property
    def _cache_key(self) -> Hashable:
        sets = [self.target, self._domain] if self.space.metric == "csls" else [self.target]
        stored = [(found.identity, self.space.shift.cache_key(found)) for found in sets if isinstance(found, StoredSet)]
        exclusion = self.skip_own and self.space.metric == "csls"
        return (*stored, self.space.layer, self.space.metric, exclusion) if len(stored) == len(sets) else None

    @cached_property
    def _own_rows(self) -> tuple[np.ndarray, np.ndarray] | None:
        """(query, target) pairs that are one stored row. A sum counts as each of its terms."""
        target = self.target
        if not self.skip_own or not isinstance(target, StoredSet):
            return None
        terms = _terms(self.queries)
        own = [found for found in terms if isinstance(found, StoredSet) and found.table_name == target.table_name]
        if not own:
            return None
        rows = np.concatenate([np.arange(len(found)) for found in own])
        positions = np.concatenate([target.positions_of(found.ids_at(np.arange(len(found)))) for found in own])
        return rows[positions >= 0], positions[positions >= 0]


def _terms(found: VectorSet) -> list[VectorSet]:
    return [inner for _, term in found.terms for inner in _terms(term)] if isinstance(found, SumOf) else [found]
