"""What APPEND takes over from the published collection, in place of encoding it again."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from bertql.build.counting import Cutoffs, Roles
from bertql.build.shards import Shards
from bertql.build.workload import ENCODED_KINDS
from bertql.build.writing import Earlier, row_keys, rows_at_once
from bertql.store.catalog import Collection
from bertql.store.tables import Database


class Carryover:
    """`shards` hold the collection's contexts. The cut-offs are its own, and those of one build over both sources."""

    def __init__(self, base: Collection, database: Database, shards: Shards, before: Cutoffs, after: Cutoffs) -> None:
        self.base = base
        self.shards = shards
        self._database = database
        self._before = before
        self._after = after
        self._occurrences = np.zeros(len(after.vocabulary), np.int64)  # the old ones that are still to be averaged
        self._retained: dict[str, list[np.ndarray]] = {kind: [] for kind in ENCODED_KINDS}
        self._changed: set[str] = set()

    def subtract(self, tokens: pa.Table, context_ids: np.ndarray, roles: Roles) -> tuple[Roles, np.ndarray]:
        """Of an old shard's roles, those that are still to do, and the tokens that no build has read yet."""
        done = self._before.roles(tokens, context_ids)
        is_known = self._before.places(tokens["word"]) >= 0
        np.add.at(self._occurrences, roles.word[is_known & (roles.word >= 0)], 1)
        for kind, rows, wanted, stored in (
            ("tokens", tokens, roles.kept, done.kept),
            ("context_vectors", pa.table({"context_id": context_ids}), roles.pooled, done.pooled),
        ):
            self._retained[kind].append(row_keys(rows)[wanted & stored])
            self._changed |= {kind} if (wanted != stored).any() else set()
        rest = Roles(np.where(is_known, -1, roles.word), roles.kept & ~done.kept, roles.pooled & ~done.pooled)
        return rest, ~done.needed

    @property
    def rows_to_copy(self) -> int:
        return sum(len(keys) for kind in self._changed for keys in self._retained[kind])

    def earlier(self, kind: str) -> Earlier | None:
        if kind not in self.base.tables:
            return None
        return Earlier(self._database.table(self.base.tables[kind]), np.concatenate(self._retained[kind]))

    def weights(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The stored words that stay: their ids, places in the new vocabulary, and the occurrences that they stand for.

        Past the bound of OCCURRENCES, a word's old mean weighs as much as its old occurrences would in one build.
        """
        rows = self._database.table(self.base.tables["words"]).read(["word", "count", "averaged"])
        places = self._after.places(rows["word"])
        ids = np.flatnonzero(places >= 0)
        counts, averaged = (rows[name].to_numpy()[ids] for name in ("count", "averaged"))
        drawn = np.minimum(counts, self.base.options["max_occurrences"])  # the averaged ones, and any unknown
        return ids, places[ids], -(-averaged * self._occurrences[places[ids]] // drawn)

    def means(self, ids: np.ndarray) -> Iterator[tuple[slice, int, np.ndarray]]:
        """Some of the `ids`, a layer, and their static vectors."""
        words, step = self._database.table(self.base.tables["words"]), rows_at_once(8 * self.base.width)
        for layer in self.base.layers:
            for start in range(0, len(ids), step):
                yield slice(start, start + step), layer, words.vectors(layer, ids[start : start + step])
