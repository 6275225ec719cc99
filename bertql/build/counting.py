"""The vocabulary, and which occurrences are averaged and kept.

They are fixed before the model runs, so results do not depend on how the work is batched or resumed.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bertql.build.shards import Shards
from bertql.common.progress import hide_duckdb_bar
from bertql.store.options import BuildOptions

_MEMORY_LIMIT = "512MB"  # DuckDB spills past this, so counting does not grow with the corpus
_MOST_THREADS = 4  # each needs its share of that memory
_EVERY = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class Roles:
    """For each token, the place in the vocabulary of the word that it is averaged into or -1, and whether it is kept.

    `pooled` says for each context whether it gets a vector.
    """

    word: np.ndarray
    kept: np.ndarray
    pooled: np.ndarray

    @property
    def needed(self) -> np.ndarray:
        return (self.word >= 0) | self.kept


@dataclass(frozen=True)
class Cutoffs:
    """Each is the last `_order` that counts: per word of the `vocabulary`, or for whole contexts."""

    vocabulary: pa.Table
    average_until: np.ndarray
    keep_until: np.ndarray | np.uint64 | None
    pools_every_context: bool

    def places(self, words: pa.ChunkedArray) -> np.ndarray:
        """In the vocabulary, or -1."""
        return pc.index_in(words, self.vocabulary["word"].combine_chunks()).fill_null(-1).to_numpy()

    def roles(self, tokens: pa.Table, context_ids: np.ndarray) -> Roles:
        word, order = self.places(tokens["word"]), tokens["_order"].to_numpy()

        def within(cutoffs: np.ndarray) -> np.ndarray:
            return (word >= 0) & (order <= np.append(cutoffs, np.uint64(0))[word])

        if self.keep_until is None:
            kept = np.zeros(len(tokens), bool)
        else:
            kept = within(self.keep_until) if isinstance(self.keep_until, np.ndarray) else order <= self.keep_until
        owners = tokens["context_id"].to_numpy()
        is_whole = np.isin(context_ids, owners[kept]) & ~np.isin(context_ids, owners[~kept])
        return Roles(np.where(within(self.average_until), word, -1), kept, is_whole | self.pools_every_context)


def find_cutoffs(shards: Shards, options: BuildOptions, wordlist: Sequence[str] | None) -> Cutoffs:
    with _engine(shards) as engine:
        vocabulary = _count_words(engine, shards, wordlist, options["min_occurrences"], options["vocab"])
        engine.register("vocabulary", vocabulary.append_column("id", pa.array(np.arange(len(vocabulary)))))
        keep_until: np.ndarray | np.uint64 | None
        if (keep := options["keep"]) is None:
            keep_until = np.uint64(_EVERY)
        elif keep == 0:
            keep_until = None
        elif options["keep_per_word"]:
            keep_until = _nth_occurrences(engine, shards, vocabulary, keep)
        else:
            keep_until = _end_of_nth_tokens_context(engine, shards, keep)
        average_until = _nth_occurrences(engine, shards, vocabulary, options["max_occurrences"])
    return Cutoffs(vocabulary, average_until, keep_until, options["keep_contexts"])


def count_words(shards: Shards, wordlist: Sequence[str] | None, least: int = 1, most: int | None = None) -> pa.Table:
    """The `most` commonest of the listed words or, without a list, of the tokens that have a letter or a digit."""
    with _engine(shards) as engine:
        return _count_words(engine, shards, wordlist, least, most)


def _count_words(
    engine: duckdb.DuckDBPyConnection, shards: Shards, wordlist: Sequence[str] | None, least: int, most: int | None
) -> pa.Table:
    _stream_tokens(engine, shards, "word", "_is_word")
    engine.register("listed", pa.table({"word": pa.array(wordlist or [], pa.string())}))
    chosen = "WHERE _is_word" if wordlist is None else "SEMI JOIN listed USING (word)"
    return engine.sql(
        f"""SELECT word, count(*) AS count FROM tokens {chosen} GROUP BY word HAVING count(*) >= ?
            ORDER BY count DESC, word LIMIT ?""",
        params=[least, most],
    ).to_arrow_table()


@contextmanager
def _engine(shards: Shards) -> Iterator[duckdb.DuckDBPyConnection]:
    spill, threads = str(shards.folder / "spill"), min(_MOST_THREADS, os.process_cpu_count() or 1)
    config = {"memory_limit": _MEMORY_LIMIT, "temp_directory": spill, "preserve_insertion_order": False}
    with duckdb.connect(config=config | {"threads": threads}) as engine:  # type: ignore[arg-type]
        hide_duckdb_bar(engine)
        # It takes a stream for one row, and would build a join's hash table from the tokens.
        engine.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        yield engine


def _stream_tokens(engine: duckdb.DuckDBPyConnection, shards: Shards, *columns: str) -> None:
    """The table `tokens`, for one query. An Arrow dataset would read ahead, by a gigabyte on a large corpus."""
    files = shards.files("tokens")
    schema = pa.schema(map(pq.read_schema(files[0]).field, columns))
    batches = (batch for path in files for batch in pq.ParquetFile(path).iter_batches(columns=columns))
    engine.register("tokens", pa.RecordBatchReader.from_batches(schema, batches))


def _nth_occurrences(engine: duckdb.DuckDBPyConnection, shards: Shards, vocabulary: pa.Table, n: int) -> np.ndarray:
    _stream_tokens(engine, shards, "word", "_order")
    nth = engine.sql(
        """SELECT id, _order FROM tokens JOIN vocabulary USING (word) WHERE count > $n
           QUALIFY row_number() OVER (PARTITION BY id ORDER BY _order) = $n""",
        params={"n": n},
    ).to_arrow_table()
    cutoffs = np.full(len(vocabulary), _EVERY, np.uint64)
    cutoffs[nth["id"].to_numpy()] = nth["_order"].to_numpy()
    return cutoffs


def _end_of_nth_tokens_context(engine: duckdb.DuckDBPyConnection, shards: Shards, n: int) -> np.uint64:
    _stream_tokens(engine, shards, "_order")
    nth = engine.execute("SELECT _order FROM tokens ORDER BY _order LIMIT 1 OFFSET ?", [n - 1]).fetchall()
    return np.uint64(nth[0][0] | 0xFFFFFFFF if nth else _EVERY)
