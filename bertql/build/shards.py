"""Contexts to shards: the unit that builds count, save and encode."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bertql.build.options import BuildOptions
from bertql.kernels.sampling import context_order, token_keys
from bertql.readers.contexts import Context
from bertql.readers.words import SPLITTERS, Spans

if TYPE_CHECKING:
    from bertql.encoder.pieces import PieceSplitter

SHARD_CHARACTERS = 400_000
SHARD_CONTEXTS = 20_000
TOKEN_SCHEMA = pa.schema(
    [
        ("word", pa.string()),
        ("form", pa.string()),
        ("doc", pa.int64()),
        ("context_id", pa.int64()),
        ("position", pa.int32()),
        ("char_start", pa.int32()),
        ("char_end", pa.int32()),
    ]
)

# Takes contexts as a table, and gives the ids of those that pass.
ContextFilter = Callable[[pa.Table], set[int]]


@dataclass(frozen=True)
class Shard:
    """Contexts and their tokens, in corpus order.

    Columns that start with an underscore are hidden from users. A context has its tokens' `_starts` and `_ends`; a
    token has `_is_word`, and `_order`, its place in the shuffle that OCCURRENCES and KEEP draw from.
    """

    contexts: pa.Table
    tokens: pa.Table

    def save(self, folder: Path, number: int) -> None:
        for kind, table in (("contexts", self.contexts), ("tokens", self.tokens)):
            pq.write_table(table, folder / f"{number:08}.{kind}.parquet")


def saved(folder: Path, kind: str) -> list[Path]:
    return sorted(folder.glob(f"*.{kind}.parquet"))


def batch_contexts(contexts: Iterable[Context]) -> Iterator[list[Context]]:
    """Batches of bounded size whose contexts have the same columns."""
    for _, alike in groupby(contexts, key=lambda context: (context.document.schema, context.spans is None)):
        batch: list[Context] = []
        characters = 0
        for context in alike:
            batch.append(context)
            characters += len(context.text)
            if characters >= SHARD_CHARACTERS or len(batch) >= SHARD_CONTEXTS:
                yield batch
                batch, characters = [], 0
        if batch:
            yield batch


def select_contexts(contexts: Iterable[Context], passes: ContextFilter | None, limit: int | None) -> Iterator[Context]:
    remaining = limit
    for batch in batch_contexts(contexts):
        if passes is not None:
            passing = passes(_context_table(batch))
            batch = [context for context in batch if context.context_id in passing]
        yield from batch[:remaining]
        if remaining is not None and (remaining := remaining - len(batch)) <= 0:
            return


def make_shard(batch: list[Context], options: BuildOptions, splitter: Callable[[], PieceSplitter]) -> Shard:
    spans, spellings = _spans(batch, options, splitter)
    forms = [context.text[start:end] for context, own in zip(batch, spans, strict=True) for start, end in own]
    words = spellings or forms
    counts = np.array([len(own) for own in spans])
    bounds = np.append(0, np.cumsum(counts))
    edges = np.array([edge for own in spans for span in own for edge in span], np.int32)
    starts, ends = pa.array(edges[0::2]), pa.array(edges[1::2])
    context_id = np.repeat([context.context_id for context in batch], counts)
    position = np.arange(len(forms)) - np.repeat(bounds[:-1] - [context.first_position for context in batch], counts)

    doc = np.repeat([context.doc for context in batch], counts)
    words = [word.lower() for word in words] if options.case == "lower" else words
    tokens = pa.table([words, forms, doc, context_id, position, starts, ends], schema=TOKEN_SCHEMA)
    if options.split != "pieces":
        labels = [row for context, own in zip(batch, spans, strict=True) for row in (context.labels or [])[: len(own)]]
        for name in labels[0] if labels else ():
            tokens = tokens.append_column(name, pa.array([row[name] for row in labels], pa.string()))
    tokens = tokens.append_column("_is_word", pc.match_substring_regex(tokens["form"], r"[\pL\pN]"))
    tokens = tokens.append_column("_order", pa.array(token_keys(context_order(context_id), position)))

    contexts = _context_table(batch)
    for name, values in (("_starts", starts), ("_ends", ends)):
        contexts = contexts.append_column(name, pa.ListArray.from_arrays(pa.array(bounds, pa.int32()), values))
    return Shard(contexts, tokens)


def _spans(
    batch: list[Context], options: BuildOptions, splitter: Callable[[], PieceSplitter]
) -> tuple[list[Spans], list[str] | None]:
    """Each context's token spans and, for word pieces, the model's spelling of each."""
    if options.split == "pieces" or options.truncate is not None:
        pieces = splitter().split([context.text for context in batch], options.truncate)
        offsets = list(zip(pieces.starts.tolist(), pieces.ends.tolist(), strict=True))
        piece_spans = [offsets[start:stop] for start, stop in zip(pieces.bounds, pieces.bounds[1:], strict=False)]
        if options.split == "pieces":
            return piece_spans, splitter().spellings(pieces.ids)
    spans = [SPLITTERS[options.split](context.text) if context.spans is None else context.spans for context in batch]
    if options.truncate is not None:
        reach = [own[-1][1] if own else 0 for own in piece_spans]
        spans = [[span for span in own if span[1] <= end] for own, end in zip(spans, reach, strict=True)]
    return spans, None


def _context_table(batch: list[Context]) -> pa.Table:
    columns = {
        "context_id": pa.array([context.context_id for context in batch], pa.int64()),
        "doc": pa.array([context.doc for context in batch], pa.int64()),
        "text": pa.array([context.text for context in batch], pa.string()),
    }
    for field in batch[0].document.schema:
        columns[field.name] = pa.array([context.document.columns[field.name] for context in batch], field.type)
    return pa.table(columns)
