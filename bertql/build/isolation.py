"""Words as contexts of their own."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from bertql.readers.contexts import Context
from bertql.readers.documents import Document
from bertql.readers.words import alone

_NO_SOURCE = Document({}, pa.schema([]))


def isolated_contexts(
    words: Sequence[str], counts: Mapping[str, int] | None, lowercase: bool
) -> tuple[list[Context], dict[str, int]]:
    """A context for each word, and its count. Of spellings that differ only in case, the model reads the first."""
    contexts: list[Context] = []
    totals: dict[str, int] = {}
    for word in words:
        key = word.lower() if lowercase else word
        if key not in totals:
            text, span = alone(word)
            contexts.append(Context(len(contexts), 0, text, _NO_SOURCE, [span]))
        totals[key] = totals.get(key, 0) + counts[word] if counts else 1
    return contexts, totals
