"""The kinds of row that have a vector."""

from dataclasses import dataclass

import pyarrow as pa

# A result holds each context's text once, however many of its rows show it.
CONTEXT_TYPE = pa.dictionary(pa.int32(), pa.large_string())
OCCURRENCE = ("context", "char_start", "char_end")


@dataclass(frozen=True)
class RowKind:
    name: str  # as users write it after a collection's name
    table: str  # the catalog's name for the table of these vectors
    key: tuple[str, ...]  # the columns that identify a row under any model
    unit: str  # what an interval resamples


WORDS = RowKind("words", "words", ("word",), "word")
TOKENS = RowKind("tokens", "tokens", ("context_id", "position"), "doc")
CONTEXTS = RowKind("contexts", "context_vectors", ("context_id",), "doc")
KINDS = {kind.name: kind for kind in (WORDS, TOKENS, CONTEXTS)}
