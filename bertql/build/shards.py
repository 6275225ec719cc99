"""Contexts to shards: the unit that builds count, save and encode."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bertql.common.casing import lower
from bertql.kernels.sampling import context_order, token_keys
from bertql.readers.contexts import Context
from bertql.readers.words import SPLITTERS, Spans
from bertql.store.options import BuildOptions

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
ORIGIN_SCHEMA = pa.schema([("_source_row", pa.int64()), ("_source_rows", pa.int32()), ("_is_whole", pa.bool_())])
_LABEL_PREFIX = "_label_"

# Takes contexts as a table, and gives the ids of those that pass.
ContextFilter = Callable[[pa.Table], set[int]]


@dataclass(frozen=True)
class Shards:
    """Some of the numbered shards in a folder. Each is a Parquet file of every kind, such as contexts and tokens."""

    folder: Path
    numbers: Sequence[int]

    def file(self, number: int, kind: str) -> Path:
        return self.folder / f"{number:08}.{kind}.parquet"

    def files(self, kind: str) -> list[Path]:
        return [self.file(number, kind) for number in self.numbers]

    def read(self, number: int, kind: str, columns: list[str] | None = None) -> pa.Table:
        with pq.ParquetFile(self.file(number, kind)) as file:
            return file.read(columns)

    def write(self, number: int, kind: str, table: pa.Table) -> None:
        pq.write_table(table, self.file(number, kind))

    def save(self, number: int, contexts: pa.Table, options: BuildOptions) -> None:
        self.write(number, "contexts", contexts)
        self.write(number, "tokens", tokens_of(contexts, options))

    def count(self, kind: str) -> int:
        return sum(pq.read_metadata(path).num_rows for path in self.files(kind))


def batch_contexts(contexts: Iterable[Context]) -> Iterator[list[Context]]:
    """Batches of bounded size whose contexts have the same columns."""
    for _, alike in groupby(contexts, key=_layout):
        yield from bounded(alike, lambda context: len(context.text))


def bounded[Item](items: Iterable[Item], length: Callable[[Item], int]) -> Iterator[list[Item]]:
    """As many at a time as go in a shard."""
    batch: list[Item] = []
    characters = 0
    for item in items:
        batch.append(item)
        characters += length(item)
        if characters >= SHARD_CHARACTERS or len(batch) >= SHARD_CONTEXTS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def select_contexts(contexts: Iterable[Context], passes: ContextFilter | None, limit: int | None) -> Iterator[Context]:
    remaining = limit
    for batch in batch_contexts(contexts):
        if passes is not None:
            passing = passes(_visible_columns(batch))
            batch = [context for context in batch if context.context_id in passing]
        yield from batch[:remaining]
        if remaining is not None and (remaining := remaining - len(batch)) <= 0:
            return


def context_table(batch: list[Context], options: BuildOptions, splitter: Callable[[], PieceSplitter]) -> pa.Table:
    """The contexts as they are stored. Hidden columns, which start with an underscore, give all their tokens."""
    spans, spellings = _spans(batch, options, splitter)
    edges = np.array([edge for own in spans for span in own for edge in span], np.int32)
    per_token = {"_starts": pa.array(edges[0::2]), "_ends": pa.array(edges[1::2])}
    if spellings is not None:
        per_token["_words"] = pa.array(spellings, pa.string())
    else:
        per_token |= _given_columns(batch, spans)

    contexts = _visible_columns(batch)
    bounds = pa.array(np.cumsum([0, *map(len, spans)]), pa.int32())
    for name, values in per_token.items():
        contexts = contexts.append_column(name, pa.ListArray.from_arrays(bounds, values))
    if batch[0].origin is not None:
        for field, values in zip(ORIGIN_SCHEMA, zip(*(c.origin or () for c in batch), strict=True), strict=True):
            contexts = contexts.append_column(field, pa.array(values, field.type))
    if any(first_positions := [context.first_position for context in batch]):
        contexts = contexts.append_column("_first_position", pa.array(first_positions, pa.int32()))
    if any(has_blank_field := [context.has_blank_field for context in batch]):
        contexts = contexts.append_column("_has_blank_field", pa.array(has_blank_field))
    return contexts


def tokens_of(contexts: pa.Table, options: BuildOptions) -> pa.Table:
    """In order. A token has `_is_word`, and `_order`: its place in the shuffle that OCCURRENCES and KEEP draw from."""
    counts = pc.list_value_length(contexts["_starts"]).to_numpy()
    owner = np.repeat(np.arange(len(contexts)), counts)
    place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]

    def per_token(name: str) -> pa.Array:
        """Null for a context without this column, as one from another file may be."""
        lists = contexts[name].combine_chunks()
        is_missing = lists.is_null().to_numpy(zero_copy_only=False)[owner]
        return lists.values.take(pa.array(lists.offsets.to_numpy()[owner] + place, mask=is_missing))

    starts, ends, texts = per_token("_starts"), per_token("_ends"), contexts["text"].to_pylist()
    spans = zip(owner.tolist(), starts.to_numpy().tolist(), ends.to_numpy().tolist(), strict=True)
    words = forms = [texts[context][start:end] for context, start, end in spans]
    if "_words" in contexts.column_names:
        words = [given or form for given, form in zip(per_token("_words").to_pylist(), forms, strict=True)]
    if options["case"] == "lower":
        rules = options["case_rules"]
        words = [lower(word, rules) for word in words] if rules else list(map(str.lower, words))
    position = place
    if "_first_position" in contexts.column_names:
        position = place + contexts["_first_position"].fill_null(0).to_numpy()[owner]
    doc, context_id = (contexts[name].to_numpy()[owner] for name in ("doc", "context_id"))

    tokens = pa.table([words, forms, doc, context_id, position, starts, ends], schema=TOKEN_SCHEMA)
    for name in contexts.column_names:
        if name.startswith(_LABEL_PREFIX):
            tokens = tokens.append_column(name.removeprefix(_LABEL_PREFIX), per_token(name))
    is_word = pc.match_substring_regex(tokens["form"], "" if options["span"] else r"[\pL\pN]")
    order = pa.array(token_keys(context_order(context_id), position))
    return tokens.append_column("_is_word", is_word).append_column("_order", order)


def _layout(context: Context) -> tuple[object, ...]:
    return context.document.schema, context.document.label_schema, context.spans is None, context.origin is None


def _spans(
    batch: list[Context], options: BuildOptions, splitter: Callable[[], PieceSplitter]
) -> tuple[list[Spans], list[str] | None]:
    """Each context's token spans and, for word pieces, the model's spelling of each."""
    split, truncate = options["split"], options["truncate"]
    if split == "pieces" or truncate is not None:
        pieces = splitter().split([context.text for context in batch], truncate)
        offsets = list(zip(pieces.starts.tolist(), pieces.ends.tolist(), strict=True))
        piece_spans = [offsets[start:stop] for start, stop in pairwise(pieces.bounds)]
        if split == "pieces":
            return piece_spans, splitter().spellings(pieces.ids)
    spans = [SPLITTERS[split](context.text) if context.spans is None else context.spans for context in batch]
    if truncate is not None:
        reach = [own[-1][1] if own else 0 for own in piece_spans]
        spans = [[span for span in own if span[1] <= end] for own, end in zip(spans, reach, strict=True)]
    return spans, None


def _given_columns(batch: list[Context], spans: list[Spans]) -> dict[str, pa.Array]:
    """The words and labels of tokens that the source brings. TRUNCATE may have left fewer spans."""
    columns, counts = {}, list(map(len, spans))
    if any(context.words for context in batch):
        words = [word for context, count in zip(batch, counts, strict=True) for word in context.words or [""] * count]
        columns["_words"] = pa.array(words, pa.string())
    labels = [row for context, count in zip(batch, counts, strict=True) for row in (context.labels or [])[:count]]
    schema = batch[0].document.label_schema or pa.schema((name, pa.string()) for name in (labels[0] if labels else ()))
    return columns | {_LABEL_PREFIX + f.name: pa.array([row[f.name] for row in labels], f.type) for f in schema}


def _visible_columns(batch: list[Context]) -> pa.Table:
    columns = {
        "context_id": pa.array([context.context_id for context in batch], pa.int64()),
        "doc": pa.array([context.doc for context in batch], pa.int64()),
        "text": pa.array([context.text for context in batch], pa.string()),
    }
    for field in batch[0].document.schema:
        columns[field.name] = pa.array([context.document.columns[field.name] for context in batch], field.type)
    return pa.table(columns)
