"""The second pass: each needed context is encoded once, for all its words and layers."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from bertql.encoder.encoder import Encoder
from bertql.errors import BertqlError
from bertql.ingest.census import Census
from bertql.ingest.checkpoint import Checkpoint
from bertql.ingest.memory import release_freed_memory
from bertql.ingest.options import BuildOptions
from bertql.ingest.shards import TOKEN_SCHEMA, saved
from bertql.progress import Advance
from bertql.store.tables import Database, Table, UnreadableTable, with_vectors

CHECKPOINT_SECONDS = 55
WRITE_BYTES = 64 << 20


class EncodingPass:
    """Accumulates static vectors on the encoder's device, and streams kept tokens to their table."""

    def __init__(
        self,
        encoder: Encoder,
        census: Census,
        options: BuildOptions,
        database: Database,
        table_name: str,
        checkpoint_path: Path,
    ) -> None:
        self.encoder = encoder
        self.census = census
        self.options = options
        self._checkpoint_path = checkpoint_path
        self._database = database
        self._table_name = table_name
        self.state = self._resumed() or self._started()
        self._unwritten: list[pa.Table] = []
        self._saved_at = time.monotonic()

    def encode_shards(self, folder: Path, advance: Advance) -> None:
        token_files = saved(folder, "tokens")
        schema = pa.unify_schemas([pq.read_schema(path) for path in token_files])
        labels = [field for field in list(schema)[len(TOKEN_SCHEMA) :] if not field.name.startswith("_")]
        self._row_schema = pa.schema([("id", pa.int64()), *TOKEN_SCHEMA, ("pieces", pa.int32()), *labels])
        self._table = self._open_tokens()

        seen = 0
        for contexts_file, tokens_file in zip(saved(folder, "contexts"), token_files, strict=True):
            tokens = pq.read_table(tokens_file)
            roles = self.census.roles(tokens)
            needed = np.flatnonzero(roles.averaged | roles.kept)
            todo = needed[max(0, self.state.tokens_done - seen) :]
            seen += len(needed)
            if len(todo):
                contexts = pq.read_table(contexts_file, columns=["context_id", "text"])
                words = np.where(roles.averaged, roles.word, -1)
                self._encode(contexts, tokens.take(todo), words[todo], roles.kept[todo], advance)
                release_freed_memory()
        self._flush()

    def static_vectors(self, words: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The words' mean vectors, a bounded number at a time."""
        step = max(1, WRITE_BYTES // (4 * len(self.options.layers) * self.encoder.width))
        for start in range(0, len(words), step):
            chosen = torch.as_tensor(words[start : start + step])
            divisors = self.state.averaged[chosen].to(self.encoder.device)[:, None]
            yield chosen.numpy(), self._storable(self.state.sums[:, chosen] / divisors)

    def _encode(
        self, contexts: pa.Table, tokens: pa.Table, words: np.ndarray, kept: np.ndarray, advance: Advance
    ) -> None:
        context_ids, text_of = np.unique(tokens["context_id"].to_numpy(), return_inverse=True)
        texts = contexts["text"].take(np.searchsorted(contexts["context_id"].to_numpy(), context_ids))
        pieces = self.encoder.splitter.split(texts.to_pylist(), self.options.truncate)
        if self.options.split == "pieces":
            first = pieces.bounds[text_of] + tokens["position"].to_numpy()
            stop = first + 1
        else:
            first, stop = pieces.overlapping(text_of, tokens["char_start"].to_numpy(), tokens["char_end"].to_numpy())
        unknown_before = np.append(0, np.cumsum(pieces.ids == self.encoder.splitter.unknown_id))
        # Every unknown word would get the same static vector.
        unknown = unknown_before[stop] > unknown_before[first]
        words = np.where(unknown, -1, words)
        tokens = tokens.append_column("pieces", pa.array(stop - first, pa.int32()))

        readable = np.flatnonzero(stop > first)
        done = 0
        parts = self.encoder.encode(pieces, first[readable], stop[readable], self.options.layers, self.options.pool)
        with closing(parts):  # stops its workers if the build fails or is interrupted
            for encoded in parts:
                rows = readable[encoded.tokens]
                self._accumulate(words[rows], encoded.vectors)
                self._keep(tokens.take(rows[kept[rows]]), kept[rows], encoded.vectors)
                self.state.counts["unknown"] += int(unknown[rows].sum())
                passed, done = int(rows[-1]) + 1 - done, int(rows[-1]) + 1
                self._finish(passed, passed - len(rows), advance)
        self._finish(len(tokens) - done, len(tokens) - done, advance)

    def _accumulate(self, words: np.ndarray, vectors: torch.Tensor) -> None:
        rows = np.flatnonzero(words >= 0)
        ids = torch.as_tensor(words[rows], dtype=torch.long)
        self.state.averaged.index_add_(0, ids, torch.ones_like(ids))
        ids, chosen = ids.to(vectors.device), torch.as_tensor(rows, device=vectors.device)
        for sums, layer in zip(self.state.sums, vectors, strict=True):
            sums.index_add_(0, ids, layer.index_select(0, chosen))

    def _keep(self, rows: pa.Table, kept: np.ndarray, vectors: torch.Tensor) -> None:
        if not len(rows):
            return
        stored = self._storable(vectors if kept.all() else vectors[:, torch.as_tensor(kept)])
        rows = rows.append_column("id", pa.array(self.state.counts["tokens"] + np.arange(len(rows))))
        self.state.counts["tokens"] += len(rows)
        self._unwritten.append(with_vectors(conform(rows, self._row_schema), self.options.layers, stored))
        if sum(table.nbytes for table in self._unwritten) >= WRITE_BYTES:
            self._flush()

    def _finish(self, tokens: int, without_pieces: int, advance: Advance) -> None:
        self.state.tokens_done += tokens
        self.state.counts["without_pieces"] += without_pieces
        advance(tokens)
        if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self._flush()
            self.state.tokens_version = self._table.version
            self.state.save(self._checkpoint_path)
            self._saved_at = time.monotonic()

    def _flush(self) -> None:
        if self._unwritten:
            self._table.append(pa.concat_tables(self._unwritten))
            self._unwritten = []

    def _resumed(self) -> Checkpoint | None:
        """The last checkpoint, if the tokens table can be put back as it was then."""
        state = Checkpoint.load(self._checkpoint_path, self.encoder.device)
        if state is None or state.tokens_version is None:
            return None
        try:
            Table(self._database, self._table_name).roll_back(state.tokens_version)
        except UnreadableTable:
            return None
        return state

    def _started(self) -> Checkpoint:
        self._checkpoint_path.unlink(missing_ok=True)
        shape = (len(self.options.layers), len(self.census.vocabulary), self.encoder.width)
        return Checkpoint(torch.zeros(shape, device=self.encoder.device), torch.zeros(shape[1], dtype=torch.int64))

    def _open_tokens(self) -> Table:
        if self.state.tokens_version is not None:
            return Table(self._database, self._table_name)
        nothing = np.empty((len(self.options.layers), 0, self.encoder.width), self.options.precision)
        schema = with_vectors(self._row_schema.empty_table(), self.options.layers, nothing).schema
        return self._database.create(self._table_name, schema)

    def _storable(self, vectors: torch.Tensor) -> np.ndarray:
        precision = getattr(torch, self.options.precision)
        # The largest magnitude is NaN if any value is, and then fails both comparisons.
        peaks = torch.maximum(vectors.amax(dim=-1), -vectors.amin(dim=-1)).to(precision)
        if not bool(((peaks > 0) & (peaks < torch.inf)).all()):
            raise BertqlError(
                f"the model gave a vector that is zero, undefined or too large for {self.options.precision}",
                "Add PRECISION float32. If that does not help, check the model's weights.",
            )
        return vectors.to(precision).cpu().numpy()


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns, null where the table has none: files of one corpus may differ in their columns."""
    columns = [table[name] if name in table.column_names else pa.nulls(len(table)) for name in schema.names]
    return pa.table([column.cast(kind) for column, kind in zip(columns, schema.types, strict=True)], schema=schema)
