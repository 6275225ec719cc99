"""LanceDB's approximate cosine indexes, one for a layer of a table.

An index lives in its table's folder and is published by one LanceDB commit, so the catalog need not know of it: it is
there whole or not at all, and it goes when the table does.
"""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from lancedb.index import IvfRq, IvfSq

from bertql.common.errors import BertqlError
from bertql.common.files import flush_tree
from bertql.store.columns import layer_of, vector_column
from bertql.store.digests import is_sealed, seal

_PARTITION_ROWS = 4096
_MOST_PARTITIONS = 1024
_LEAST_PROBED = 16  # partitions
_PROBED_SHARE = 0.2
_FOUND_PER_PROBE = 200
_TRAINING = {"max_iterations": 15, "sample_rate": 128}


@dataclass(frozen=True)
class Indexes:
    table: Any
    folder: Path
    reading: Callable[[], AbstractContextManager[None]]

    def layers(self) -> list[int]:
        """Those that have an index now, whichever connection built it."""
        return sorted(layer_of(index.columns[0]) for index in self._latest())

    def build(self, layer: int) -> None:
        """Replaces any that the layer has. The caller must be the table's only writer."""
        column = vector_column(layer)
        # RaBitQ codes what is left after the partition's centre, so a few huge dimensions do not blur the others.
        kind = IvfSq if self.table.schema.field(column).type.list_size % 8 else IvfRq
        self.settle()
        try:
            config = kind(distance_type="cosine", num_partitions=self._partitions(), **_TRAINING)
            self.table.create_index(column, config=config, replace=True)
        finally:
            self.settle()

    def settle(self) -> None:
        """Flush the indexes and record their digests, and remove what a replaced one or a killed build left."""
        published = {index.index_uuid for index in self._latest()}
        unused = [folder for folder in self.folder.glob("_indices/*") if folder.name not in published]
        if is_sealed(self.folder):
            seal(self.folder, published)
        else:
            flush_tree(self.folder)
        for folder in unused:
            shutil.rmtree(folder, ignore_errors=True)

    def nearest(self, layer: int, query: np.ndarray, count: int) -> np.ndarray:
        """The ids of about the `count` nearest rows, roughly the nearest first."""
        with suppress(BertqlError):  # another connection may have just replaced the index
            return self._search(layer, query, count)
        self._latest()
        return self._search(layer, query, count)

    def _search(self, layer: int, query: np.ndarray, count: int) -> np.ndarray:
        with self.reading():
            probes = max(_LEAST_PROBED, round(_PROBED_SHARE * self._partitions()), count // _FOUND_PER_PROBE)
            search = self.table.search(query, vector_column_name=vector_column(layer)).distance_type("cosine")
            return search.nprobes(probes).select(["id", "_distance"]).limit(count).to_arrow()["id"].to_numpy()

    def _partitions(self) -> int:
        return min(1 + self.table.count_rows() // _PARTITION_ROWS, _MOST_PARTITIONS)

    def _latest(self) -> list[Any]:
        with self.reading():
            self.table.checkout_latest()
            return list(self.table.list_indices())
