"""The first pass's conclusions: the vocabulary, and which occurrences are averaged and kept.

They are fixed before the model runs, so results do not depend on how the work is batched or resumed.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bertql.build.options import BuildOptions
from bertql.build.shards import saved
from bertql.common.progress import hide_duckdb_bar

_MEMORY_LIMIT = "512MB"  # DuckDB spills past this, so counting does not grow with the corpus
_MOST_THREADS = 4  # each needs its share of that memory
_EVERY = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class Census:
    """The cut-offs are the last `_order` that counts: per word, or for whole contexts."""

    vocabulary: pa.Table
    average_until: np.ndarray
    keep_until: np.ndarray | np.uint64 | None

    def roles(self, tokens: pa.Table) -> pa.Table:
        """For each needed token: its `row`, the `word` that it is averaged into or -1, and whether it is `kept`."""
        word = pc.index_in(tokens["word"], self.vocabulary["word"].combine_chunks()).fill_null(-1).to_numpy()
        order = tokens["_order"].to_numpy()

        def within(cutoffs: np.ndarray) -> np.ndarray:
            return (word >= 0) & (order <= np.append(cutoffs, np.uint64(0))[word])

        if self.keep_until is None:
            kept = np.zeros(len(tokens), bool)
        else:
            kept = within(self.keep_until) if isinstance(self.keep_until, np.ndarray) else order <= self.keep_until
        averaged = within(self.average_until)
        row = np.flatnonzero(averaged | kept)
        return pa.table({"row": row, "word": np.where(averaged, word, -1)[row], "kept": kept[row]})


def shard_file(folder: Path, number: int, kind: str) -> Path:
    return folder / f"{number:08}.{kind}.parquet"


def take_census(folder: Path, options: BuildOptions, wordlist: Sequence[str] | None) -> Census:
    config = {"memory_limit": _MEMORY_LIMIT, "temp_directory": str(folder / "spill"), "preserve_insertion_order": False}
    threads = min(_MOST_THREADS, os.process_cpu_count() or 1)
    with duckdb.connect(config=config | {"threads": threads}) as engine:  # type: ignore[arg-type]
        hide_duckdb_bar(engine)
        # It takes a stream for one row, and would build a join's hash table from the tokens.
        engine.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        _stream_tokens(engine, folder, "word", "_is_word")
        vocabulary = engine.sql(
            """SELECT word, count(*) AS count FROM tokens WHERE _is_word GROUP BY word HAVING count(*) >= ?
               ORDER BY count DESC, word LIMIT ?""",
            params=[options.min_occurrences, options.vocab],
        ).to_arrow_table()
        if wordlist is not None:
            vocabulary = vocabulary.filter(pc.is_in(vocabulary["word"], pa.array(wordlist, pa.string())))
        engine.register("vocabulary", vocabulary.append_column("id", pa.array(np.arange(len(vocabulary)))))

        keep_until: np.ndarray | np.uint64 | None
        if options.keep is None:
            keep_until = np.uint64(_EVERY)
        elif options.keep == 0:
            keep_until = None
        elif options.keep_per_word:
            keep_until = _nth_occurrences(engine, folder, len(vocabulary), options.keep)
        else:
            keep_until = _end_of_nth_tokens_context(engine, folder, options.keep)
        average_until = _nth_occurrences(engine, folder, len(vocabulary), options.max_occurrences)
        return Census(vocabulary, average_until, keep_until)


def _stream_tokens(engine: duckdb.DuckDBPyConnection, folder: Path, *columns: str) -> None:
    """The table `tokens`, for one query. An Arrow dataset would read ahead, by a gigabyte on a large corpus."""
    files = saved(folder, "tokens")
    schema = pa.schema(map(pq.read_schema(files[0]).field, columns))
    batches = (batch for path in files for batch in pq.ParquetFile(path).iter_batches(columns=columns))
    engine.register("tokens", pa.RecordBatchReader.from_batches(schema, batches))


def _nth_occurrences(engine: duckdb.DuckDBPyConnection, folder: Path, words: int, n: int) -> np.ndarray:
    _stream_tokens(engine, folder, "word", "_order")
    found = engine.sql(
        """SELECT id, _order FROM tokens JOIN vocabulary USING (word) WHERE count > $n
           QUALIFY row_number() OVER (PARTITION BY id ORDER BY _order) = $n""",
        params={"n": n},
    ).to_arrow_table()
    cutoffs = np.full(words, _EVERY, np.uint64)
    cutoffs[found["id"].to_numpy()] = found["_order"].to_numpy()
    return cutoffs


def _end_of_nth_tokens_context(engine: duckdb.DuckDBPyConnection, folder: Path, n: int) -> np.uint64:
    _stream_tokens(engine, folder, "_order")
    nth = engine.execute("SELECT _order FROM tokens ORDER BY _order LIMIT 1 OFFSET ?", [n - 1]).fetchall()
    return np.uint64(nth[0][0] | 0xFFFFFFFF if nth else _EVERY)
