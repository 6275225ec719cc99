"""The second pass, as each worker runs it, in this process or on a cluster.

Each needed context is encoded once, for its own vector, all its words and all layers. Other threads tokenize the next
shards and write the kept rows, so the model waits for neither.
"""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import torch

from bertql.build.memory import release_freed_memory
from bertql.build.sums import Sums, storable
from bertql.build.survey import work_file
from bertql.build.workload import ENCODED_KINDS, Interval, Todo, Workload
from bertql.common.progress import Advance
from bertql.common.threads import Background, map_ahead
from bertql.encoder.encoder import Encoder
from bertql.encoder.pieces import Pieces, PieceSplitter
from bertql.encoder.transfers import to_device
from bertql.store.tables import with_vectors

GPU_TOKENIZING_THREADS = 4

# Takes a shard's number, a kind, and some rows of that kind with their vectors, in the order of the work file.
Keep = Callable[[int, str, pa.Table], None]


@dataclass(frozen=True)
class _Aligned:
    """The tokens and the pooled contexts that a shard still needs.

    A token has its pieces first:stop, and its word's place in the sums or -1. A context has its text's number.
    """

    shard: int
    rows: dict[str, pa.Table]
    pieces: Pieces
    first: np.ndarray
    stop: np.ndarray
    words: np.ndarray
    kept: np.ndarray
    counted: dict[str, np.ndarray]  # the tokens that the summary counts, by cause
    texts: np.ndarray


@dataclass(frozen=True)
class _Batch:
    """`rows` are those of a kind that have `vectors`. `passed` also covers any before them that have no piece."""

    kind: str
    passed: slice
    rows: np.ndarray
    vectors: torch.Tensor | None


def encode_intervals(
    encoder: Encoder, workload: Workload, todo: Todo, sums: Sums, keep: Keep, advance: Advance
) -> Generator[Interval]:
    """Pauses when a checkpoint is due, and at the end. `sums` and `keep` have then had exactly the work reported."""
    layers, precision = workload.options["layers"], workload.options["precision"]

    def write(shard: int, kind: str, rows: pa.Table, vectors: torch.Tensor) -> None:
        keep(shard, kind, with_vectors(rows, layers, storable(vectors, precision)))

    def take_in(aligned: _Aligned, kind: str, rows: np.ndarray, vectors: torch.Tensor) -> None:
        if kind == "tokens":
            sums.add(aligned.words[rows], vectors)
            if len(kept := np.flatnonzero(aligned.kept[rows])) < len(rows):
                rows, vectors = rows[kept], vectors.index_select(1, to_device(kept, vectors.device))
        if len(rows):
            # The writer waits for CUDA in this thread's place. MPS takes calls from one thread only.
            vectors = vectors.cpu() if vectors.is_mps else vectors
            writer.submit(write, aligned.shard, kind, aligned.rows[kind].take(rows), vectors)

    interval, clock = Interval(), _Clock(workload.checkpoint_seconds)
    encoder = encoder.with_prefix(workload.options["prefix"]).with_compute(workload.options["compute"])
    with Background() as writer, closing(_steps(encoder, workload, todo)) as steps:
        for aligned, batches in steps:
            for batch in batches:
                if batch.vectors is not None:
                    take_in(aligned, batch.kind, batch.rows, batch.vectors)
                if batch.kind == "tokens":
                    interval.counts.update({name: int(of[batch.passed].sum()) for name, of in aligned.counted.items()})
                interval.done[aligned.shard, batch.kind] += batch.passed.stop - batch.passed.start
                advance(batch.passed.stop - batch.passed.start)
            if clock.is_up() and interval.done:
                writer.wait()
                yield interval
                interval, clock = Interval(), _Clock(workload.checkpoint_seconds)
    if interval.done:
        yield interval


def _steps(encoder: Encoder, workload: Workload, todo: Todo) -> Generator[tuple[_Aligned, list[_Batch]]]:
    options = workload.options
    half = options["precision"] == "float16" and encoder.may_use_float16(options["layers"])
    threads = 1 if encoder.device.type == "cpu" else GPU_TOKENIZING_THREADS
    with closing(map_ahead(partial(_align, encoder.splitter, workload), todo.items(), threads)) as shards:
        for aligned in shards:
            with closing(_encode_shard(encoder, workload, aligned, half)) as steps:
                for batches in steps:
                    yield aligned, batches


def _encode_shard(encoder: Encoder, workload: Workload, aligned: _Aligned, half: bool) -> Generator[list[_Batch]]:
    options, done = workload.options, dict.fromkeys(ENCODED_KINDS, 0)

    def batch(kind: str, rows: np.ndarray, vectors: torch.Tensor) -> _Batch:
        start, done[kind] = done[kind], int(rows[-1]) + 1
        return _Batch(kind, slice(start, done[kind]), rows, vectors)

    tokens = np.flatnonzero(aligned.stop > aligned.first)
    contexts = np.flatnonzero(encoder.splitter.positions(aligned.pieces)[aligned.texts] > 0)
    texts, text_of = np.unique(aligned.texts[contexts], return_inverse=True)
    ranges, pools = (aligned.first[tokens], aligned.stop[tokens]), (options["pool"], options["context_pool"])
    with closing(encoder.encode(aligned.pieces, *ranges, options["layers"], pools[0], half, texts, pools[1])) as parts:
        for encoded in parts:
            batches = []
            if len(rows := tokens[encoded.tokens]):
                batches.append(batch("tokens", rows, encoded.vectors))
            sharing = slice(*np.searchsorted(text_of, [encoded.contexts.start, encoded.contexts.stop]))
            if len(rows := contexts[sharing]):
                places = to_device(text_of[sharing] - encoded.contexts.start, encoder.device)
                batches.append(batch("context_vectors", rows, encoded.context_vectors.index_select(1, places)))
            yield batches
    rest = [(kind, slice(done[kind], len(rows))) for kind, rows in aligned.rows.items() if done[kind] < len(rows)]
    if rest:
        yield [_Batch(kind, passed, tokens[:0], None) for kind, passed in rest]


def _align(splitter: PieceSplitter, workload: Workload, job: tuple[int, dict[str, int]]) -> _Aligned:
    shard, done = job
    release_freed_memory()
    tokens, pooled = (workload.shards.read(shard, work_file(kind)).slice(done[kind]) for kind in ENCODED_KINDS)
    contexts = workload.shards.read(shard, "contexts", ["context_id", "text"])

    read = np.concatenate([rows["_text"].to_numpy() for rows in (tokens, pooled)])
    context_ids, numbers = np.unique(read, return_inverse=True)
    text_of, pooled_texts = np.split(numbers, [len(tokens)])
    texts = contexts["text"].take(np.searchsorted(contexts["context_id"].to_numpy(), context_ids))
    pieces = splitter.split(texts.to_pylist(), workload.options["truncate"])
    if workload.options["split"] == "pieces":
        first = pieces.bounds[text_of] + tokens["position"].to_numpy()
        stop = first + 1
    else:
        first, stop = pieces.overlapping(text_of, tokens["char_start"].to_numpy(), tokens["char_end"].to_numpy())
    unknown_before = np.cumsum(np.concatenate([[0], pieces.ids == splitter.unknown_id]))
    # Every unknown word would get the same static vector.
    unknown = unknown_before[stop] > unknown_before[first]
    words = np.where(unknown, -1, tokens["_word"].to_numpy())
    is_counted, kept = tokens["_counted"].to_numpy(), tokens["_kept"].to_numpy()
    counted = {"unknown": unknown & is_counted, "without_pieces": (stop == first) & is_counted}
    rows = {"tokens": tokens.append_column("pieces", pa.array(stop - first, pa.int32())), "context_vectors": pooled}
    return _Aligned(shard, rows, pieces, first, stop, words, kept, counted, pooled_texts)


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
