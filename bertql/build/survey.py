"""From counted shards to the list of what the model must encode.

Each shard gets a work file for each of `ENCODED_KINDS`. A row there has `_text`, the id of the context to read. A token
also has `_word`, its word's place in the sums or -1, `_kept`, and `_counted`, which is false if a build has counted it.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from bertql.build.carryover import Carryover
from bertql.build.counting import Cutoffs
from bertql.build.request import Build
from bertql.build.schemas import common_schema, conform
from bertql.build.shards import TOKEN_SCHEMA, Shards
from bertql.build.workload import ENCODED_KINDS, Workload


@dataclass(frozen=True)
class Survey:
    """What the first pass knows of the work ahead."""

    shards: Shards
    vocabulary: pa.Table
    schemas: dict[str, pa.Schema]  # of each encoded kind's table, without vectors
    needed: list[dict[str, int]]  # each shard's rows of each kind
    texts: int
    kept_tokens: int
    is_in_order: bool  # whether the encoded rows, as they come, are the whole table
    carryover: Carryover | None

    @property
    def contexts_in_order(self) -> Shards:
        """The shards of an earlier collection have the highest numbers, and the first contexts."""
        if self.carryover is None:
            return self.shards
        old = self.carryover.shards.numbers
        return Shards(self.shards.folder, [*old, *range(old[0])])

    def workload(self, build: Build, folder: Path) -> Workload:
        tokens, pooled = (sum(shard[kind] for shard in self.needed) for kind in ENCODED_KINDS)
        sizes = len(self.vocabulary), tokens + pooled, self.kept_tokens, pooled
        copied = 0 if self.is_in_order else self.kept_tokens + pooled
        verb, copied = ("append", copied + self.carryover.rows_to_copy) if self.carryover else (build.verb, copied)
        return Workload(verb, build.model, build.options, self.shards, folder, *sizes, copied)


def work_file(kind: str) -> str:
    return f"work-{kind}"


def take_survey(build: Build, shards: Shards, cutoffs: Cutoffs, carryover: Carryover | None = None) -> Survey:
    """Saves the work files, so that a worker needs no vocabulary."""
    token_schema = pa.schema(field for field in common_schema(shards.files("tokens")) if not field.name.startswith("_"))
    kept = 0
    for number in shards.numbers:
        tokens = shards.read(number, "tokens")
        context_ids = shards.read(number, "contexts", ["context_id"])[0].to_numpy()
        roles, counted = cutoffs.roles(tokens, context_ids), np.ones(len(tokens), bool)
        if carryover is not None and number in carryover.shards.numbers:
            roles, counted = carryover.subtract(tokens, context_ids, roles)
        work = conform(tokens, token_schema)
        hidden = {"_text": tokens["context_id"].to_numpy(), "_word": roles.word, "_kept": roles.kept}
        for name, values in (hidden | {"_counted": counted}).items():
            work = work.append_column(name, pa.array(values))
        pooled = context_ids[roles.pooled] if "contexts" in build.kinds else context_ids[:0]
        shards.write(number, work_file("tokens"), work.filter(roles.needed))
        shards.write(number, work_file("context_vectors"), pa.table({"context_id": pooled, "_text": pooled}))
        kept += int(roles.kept.sum())

    is_regrouped = build.options["span"] and _regroup_by_text(shards)
    texts, needed = 0, []
    for number in shards.numbers:
        read = {kind: shards.read(number, work_file(kind), ["_text"])[0].to_numpy() for kind in ENCODED_KINDS}
        texts += len(np.union1d(*read.values()))
        needed.append({kind: len(rows) for kind, rows in read.items()})
    labels = list(token_schema)[len(TOKEN_SCHEMA) :]
    schemas = {
        "tokens": pa.schema([("id", pa.int64()), *TOKEN_SCHEMA, ("pieces", pa.int32()), *labels]),
        "context_vectors": pa.schema([("id", pa.int64()), ("context_id", pa.int64())]),
    }
    is_in_order = not is_regrouped and carryover is None
    return Survey(shards, cutoffs.vocabulary, schemas, needed, texts, kept, is_in_order, carryover)


def _regroup_by_text(shards: Shards) -> bool:
    """Move each row to the first context with its text, so that they share a forward pass. False if no text repeats.

    There is one token to a context, so their rows fit in memory.
    """
    id_parts, digests = [], bytearray()
    for number in shards.numbers:
        contexts = shards.read(number, "contexts", ["context_id", "text"])
        id_parts.append(contexts["context_id"].to_numpy())
        for text in contexts["text"].to_pylist():
            digests += hashlib.blake2b(text.encode(), digest_size=16).digest()
    _, firsts, text_of = np.unique(np.frombuffer(digests, "V16"), return_index=True, return_inverse=True)
    if len(firsts) == len(text_of):
        return False
    context_ids = np.concatenate(id_parts)
    by_id, ends = np.argsort(context_ids), np.cumsum([len(part) for part in id_parts])
    for kind in ENCODED_KINDS:
        rows = pa.concat_tables(shards.read(number, work_file(kind)) for number in shards.numbers).combine_chunks()
        first = firsts[text_of[by_id[np.searchsorted(context_ids, rows["_text"].to_numpy(), sorter=by_id)]]]
        rows = rows.set_column(rows.column_names.index("_text"), "_text", pa.array(context_ids[first]))
        within: Sequence[str] = ("char_end", "char_start") if kind == "tokens" else ()
        order = np.lexsort([*(rows[name].to_numpy() for name in within), first])
        for number, part in zip(shards.numbers, np.split(order, np.searchsorted(first[order], ends[:-1])), strict=True):
            shards.write(number, work_file(kind), rows.take(part))
    return True
