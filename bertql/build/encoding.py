"""The second pass, as each worker runs it, in this process or on a cluster.

Each needed context is encoded once, for all its words and layers. Other threads tokenize the next shards and write the
kept tokens, so the model waits for neither.
"""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from bertql.build.census import shard_file
from bertql.build.memory import release_freed_memory
from bertql.build.plan import Plan, Todo, Turn
from bertql.build.sums import Sums, storable
from bertql.common.progress import Advance
from bertql.common.threads import Background, map_ahead
from bertql.encoder.encoder import Encoder
from bertql.encoder.pieces import Pieces, PieceSplitter
from bertql.encoder.transfers import to_device
from bertql.store.tables import with_vectors

GPU_TOKENIZING_THREADS = 4
WRITE_BYTES = 64 << 20  # of vectors, in one append to a table

# Takes a shard's number and some of its kept tokens with their vectors, in corpus order.
Keep = Callable[[int, pa.Table], None]


@dataclass(frozen=True)
class _Aligned:
    """The tokens that a shard still needs, each with its pieces first:stop, and its word's place in the sums or -1."""

    shard: int
    tokens: pa.Table
    pieces: Pieces
    first: np.ndarray
    stop: np.ndarray
    words: np.ndarray
    kept: np.ndarray
    unknown: np.ndarray


def take_turns(encoder: Encoder, plan: Plan, todo: Todo, sums: Sums, keep: Keep, advance: Advance) -> Generator[Turn]:
    """Pauses when a checkpoint is due, and at the end. `sums` and `keep` have then had exactly the work reported."""

    def write(shard: int, rows: pa.Table, vectors: torch.Tensor) -> None:
        keep(shard, with_vectors(rows, plan.options.layers, storable(vectors, plan.options.precision)))

    turn, clock = Turn(), _Clock(plan.turn_seconds)
    with Background() as writer, closing(_batches(encoder, plan, todo)) as batches:
        for aligned, passed, rows, vectors in batches:
            if vectors is not None:
                sums.add(aligned.words[rows], vectors)
                if len(kept := np.flatnonzero(aligned.kept[rows])):
                    if len(kept) < len(rows):
                        vectors = vectors.index_select(1, to_device(kept, vectors.device))
                    # The writer waits for CUDA in this thread's place. MPS takes calls from one thread only.
                    vectors = vectors.cpu() if vectors.is_mps else vectors
                    writer.submit(write, aligned.shard, aligned.tokens.take(rows[kept]), vectors)
            turn.tokens[aligned.shard] += passed
            turn.counts.update(unknown=int(aligned.unknown[rows].sum()), without_pieces=passed - len(rows))
            advance(passed)
            if clock.is_up():
                writer.wait()
                yield turn
                turn, clock = Turn(), _Clock(plan.turn_seconds)
    if turn.tokens:
        yield turn


def _batches(
    encoder: Encoder, plan: Plan, todo: Todo
) -> Generator[tuple[_Aligned, int, np.ndarray, torch.Tensor | None]]:
    """For each batch: its shard, how many tokens it passes, the rows of those that have pieces, and their vectors."""
    options = plan.options
    half = options.precision == "float16" and encoder.may_use_float16(options.layers)
    threads = 1 if encoder.device.type == "cpu" else GPU_TOKENIZING_THREADS
    with closing(map_ahead(partial(_align, encoder.splitter, plan), todo.items(), threads)) as shards:
        for aligned in shards:
            readable, done = np.flatnonzero(aligned.stop > aligned.first), 0
            ranges = aligned.first[readable], aligned.stop[readable]
            with closing(encoder.encode(aligned.pieces, *ranges, options.layers, options.pool, half)) as parts:
                for encoded in parts:
                    rows = readable[encoded.tokens]
                    yield aligned, int(rows[-1]) + 1 - done, rows, encoded.vectors
                    done = int(rows[-1]) + 1
            if done < len(aligned.tokens):
                yield aligned, len(aligned.tokens) - done, readable[:0], None


def _align(splitter: PieceSplitter, plan: Plan, job: tuple[int, int]) -> _Aligned:
    shard, done = job
    release_freed_memory()
    roles, tokens = (pq.read_table(shard_file(plan.shards, shard, kind)) for kind in ("roles", "tokens"))
    contexts = pq.read_table(shard_file(plan.shards, shard, "contexts"), columns=["context_id", "text"])
    roles = roles.slice(done)
    tokens = tokens.take(roles["row"])

    context_ids, text_of = np.unique(tokens["context_id"].to_numpy(), return_inverse=True)
    texts = contexts["text"].take(np.searchsorted(contexts["context_id"].to_numpy(), context_ids))
    pieces = splitter.split(texts.to_pylist(), plan.options.truncate)
    if plan.options.split == "pieces":
        first = pieces.bounds[text_of] + tokens["position"].to_numpy()
        stop = first + 1
    else:
        first, stop = pieces.overlapping(text_of, tokens["char_start"].to_numpy(), tokens["char_end"].to_numpy())
    unknown_before = np.append(0, np.cumsum(pieces.ids == splitter.unknown_id))
    # Every unknown word would get the same static vector.
    unknown = unknown_before[stop] > unknown_before[first]
    words = np.where(unknown, -1, roles["word"].to_numpy())
    tokens = tokens.append_column("pieces", pa.array(stop - first, pa.int32()))
    return _Aligned(shard, tokens, pieces, first, stop, words, roles["kept"].to_numpy(), unknown)


class _Clock:
    def __init__(self, seconds: float) -> None:
        self._asked = time.monotonic()
        self._end = self._asked + seconds
        self._longest_batch = 0.0

    def is_up(self) -> bool:
        """Whether one more batch could run past the end."""
        now = time.monotonic()
        self._longest_batch, self._asked = max(self._longest_batch, now - self._asked), now
        return now + self._longest_batch >= self._end
