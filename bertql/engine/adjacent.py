"""The OFFSET clause: the token that stands so many places from another, in the same context."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.engine.stored import StoredSet
from bertql.kernels.sampling import token_keys
from bertql.language.syntax import Clause, Ranges

MAX_OFFSETS = 1025
NONE = -1
_UNKNOWN_PIECES = ("[UNK]", "[unk]", "<unk>")  # the one special token that text can give


class AdjacentTokens:
    """A filter picks the centres. Their neighbours are any of the collection's kept tokens."""

    def __init__(self, members: StoredSet) -> None:
        self.table = members.unfiltered
        self.usable = np.ones(len(self.table), bool)
        if members.collection.options["split"] == "pieces":
            self.usable = ~pc.is_in(self.table.rows["word"], pa.array(_UNKNOWN_PIECES)).to_numpy()
        kept = np.flatnonzero(self.usable[members.all_ids])
        if not len(kept):
            hint = "Choose other tokens, or a model that knows this script."
            raise BertqlError(f"every token of {members.label} is the unknown piece", hint, members.span)
        self.centres = members if len(kept) == len(members) else members.subset(kept)

    def at(self, offset: int, centres: StoredSet) -> np.ndarray:
        """For each of the centres, its neighbour's id, or NONE."""
        # A position below 0 borrows from the context's half of the key, and is then higher than any position.
        wanted = self._keys[centres.all_ids] + offset
        ids = np.minimum(np.searchsorted(self._keys, wanted), len(self._keys) - 1)
        return np.where((self._keys[ids] == wanted) & self.usable[ids], ids, NONE)

    def require_whole_contexts(self, clause: Clause[Ranges]) -> None:
        collection = self.table.collection
        if collection.options.get("keep_per_word") or collection.options.get("span") or collection.verb == "corrupt":
            hint = "Build a collection with INGEST and KEEP n or KEEP ALL, which store whole contexts."
            raise BertqlError(f"{collection.name} keeps single tokens without their neighbours", hint, clause.span)

    def offsets(self, clause: Clause[Ranges]) -> list[int]:
        """The clause's offsets, each of which some centre has a neighbour at."""
        longest = pc.max(self.table.rows["position"]).as_py() + 1
        offsets: dict[int, None] = {}
        for written in clause.value:
            if written.first > written.last:
                hint = f"Write the lower offset first: {written.last}..{written.first}"
                raise BertqlError("this range is empty", hint, written.span)
            offsets |= dict.fromkeys(range(written.first, min(written.last, written.first + MAX_OFFSETS) + 1))
            if len(offsets) > MAX_OFFSETS:
                raise BertqlError(f"a query takes at most {MAX_OFFSETS:,} offsets", "List fewer.", clause.span)
        if any(offsets):
            self.require_whole_contexts(clause)
        for offset in sorted(offsets, key=abs, reverse=True):
            if (self.at(offset, self.centres) == NONE).all():
                raise BertqlError(
                    f"no token of {self.centres.label} has a neighbour at offset {offset}",
                    f"An offset stays inside a context, and the longest has {longest:,} tokens. "
                    "Use smaller offsets, or INGEST longer contexts.",
                    clause.span,
                )
        return list(offsets)

    @cached_property
    def _keys(self) -> np.ndarray:
        """Ascending, since tokens are stored in corpus order."""
        rows = self.table.rows
        return token_keys(rows["context_id"].to_numpy(), rows["position"].to_numpy()).astype(np.int64)
