"""A collection's contexts, as the source of text and labels for its tokens and context vectors."""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from bertql.engine.session import Session
from bertql.store.catalog import Collection

if TYPE_CHECKING:
    from bertql.store.tables import Table

_FEW_CONTEXTS = 100


@dataclass(frozen=True)
class Contexts:
    session: Session
    collection: Collection

    @property
    def table(self) -> Table:
        return self.session.store.database.table(self.collection.tables["contexts"])

    @property
    def column_names(self) -> list[str]:
        return self.table.schema.names

    @property
    def ids(self) -> np.ndarray:
        """Of all the contexts, ascending."""
        return self.session.cache.get((self.table.name, "ids"), lambda: self.table.read(["context_id"])[0].to_numpy())

    def column(self, name: str, context_ids: pa.ChunkedArray | np.ndarray) -> pa.ChunkedArray:
        """These contexts' values. `text` is dictionary-encoded, so that it is not copied for each token."""
        distinct, places = np.unique(np.asarray(context_ids), return_inverse=True)

        def read() -> pa.Array:
            values = self.table.take([name], np.searchsorted(self.ids, distinct))[name]
            return values.cast(pa.large_string()).combine_chunks().dictionary_encode() if name == "text" else values

        # The cells of a sweep ask for the same contexts, and then share one copy.
        key = (self.table.name, name, hashlib.sha1(distinct.tobytes()).digest())
        values = read() if len(distinct) < _FEW_CONTEXTS else self.session.cache.get(key, read)
        return pa.chunked_array(values.take(places) if name != "text" else [values.take(places)])

    def first_with_equal_text(self, context_ids: np.ndarray) -> np.ndarray:
        """For each of these contexts, the lowest id among them that has the same text."""
        distinct, places = np.unique(context_ids, return_inverse=True)
        texts = self.column("text", distinct).chunk(0).indices.to_numpy()
        return distinct[np.unique(texts, return_index=True)[1]][texts][places]
