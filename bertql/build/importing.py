"""A file of word vectors to a published collection.

The first pass parses the file into a scratch file, because which rows stay is known only when all words are.
"""

import hashlib
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa

from bertql.build.imported_words import Vocabulary, choose_words, outline
from bertql.build.publishing import WORD_SCHEMA, write_words
from bertql.common.errors import BertqlError
from bertql.common.models import NO_MODEL, ModelInfo
from bertql.common.progress import Reporter
from bertql.readers.paths import SourceFile
from bertql.readers.vectors import VectorRows, line_error, read_vectors
from bertql.store.catalog import Collection, slot_of
from bertql.store.store import Store

_APPEND_BYTES = 1 << 25
_LENGTHS = {"float32": (1e-15, 1e15), "float16": (1e-3, 65504)}  # float32 must also hold the squares


@dataclass(frozen=True)
class Contents:
    """What the first pass found."""

    model: ModelInfo
    options: dict[str, Any]
    fingerprint: str
    vocabulary: Vocabulary


@dataclass(frozen=True)
class Importer:
    """Without a `case`, words keep theirs, and a file that is all in lower case is looked up in lower case."""

    store: Store
    reporter: Reporter
    name: str
    file: SourceFile
    case: str | None
    limit: int | None
    precision: str
    replace: bool

    def run(self) -> None:
        name, slot, started = self.name, slot_of(self.name, NO_MODEL), time.monotonic()
        with self.store.holding(slot, lambda: self.reporter.say(f"{name}: waiting for another process")):
            scratch = self.store.workspace(slot) / uuid4().hex[:22] / "vectors"
            scratch.parent.mkdir(parents=True)
            with scratch.open("wb") as stream:
                contents = self.survey(stream.write)
            if self.already_built(contents):
                self.reporter.say(f"{name}: already built from these inputs")
                return
            tables = {kind: f"{slot}_{scratch.parent.name}_{kind}" for kind in ("words", "means")}
            self._write(contents, scratch, tables)
            self.store.publish(self._collection(contents, tables), {})
        for note in contents.vocabulary.notes:
            self.reporter.say(note)
        size = f"{len(contents.vocabulary.words):,} words, {contents.model.width:,} wide"
        self.reporter.say(f"{name}: {size}, in {time.monotonic() - started:.1f} s")

    def already_built(self, contents: Contents) -> Collection | None:
        catalog = self.store.catalog()
        return catalog.already_built(self.name, contents.model, contents.options, contents.fingerprint, self.replace)

    def survey(self, save: Callable[[Any], object] = lambda _vectors: None) -> Contents:
        """Reads the file, and gives its vectors to `save`, block by block."""
        of_words, of_vectors, outlines = hashlib.sha256(), hashlib.sha256(), []
        with self.reporter.task(f"{self.name}: reading vectors") as advance:
            for rows in read_vectors(self.file, self.limit):
                vectors = self._storable(rows)
                save(vectors)
                of_vectors.update(vectors.data)
                of_words.update("".join(f"{word}\n" for word in rows.words).encode())
                outlines.append(outline(rows, self.case == "lower"))
                advance(len(vectors))
        vocabulary = choose_words(self.file, outlines, self.case == "lower") if outlines else None
        if vocabulary is None or not len(vocabulary.words):
            raise BertqlError(f"{self.file.name} holds no vectors, or only zeros", "Check the file.")
        case = self.case or ("lower" if vocabulary.is_lower_case else "keep")
        options = {"case": case, "limit": self.limit, "precision": self.precision}
        inputs = json.dumps(["import", options, of_words.hexdigest(), of_vectors.hexdigest()])
        model = ModelInfo(NO_MODEL, revision="", depth=0, width=vectors.shape[1])
        return Contents(model, options, hashlib.sha256(inputs.encode()).hexdigest(), vocabulary)

    def _storable(self, rows: VectorRows) -> np.ndarray:
        lengths = np.sqrt(np.einsum("ij,ij->i", rows.vectors, rows.vectors, dtype=np.float64))
        shortest, longest = _LENGTHS[self.precision]
        for row in np.flatnonzero((lengths != 0) & ~((shortest <= lengths) & (lengths <= longest))):
            cause, hint = f"has length {lengths[row]:.3g}, too far from 1 for {self.precision}", "Scale the vectors."
            if not np.isfinite(lengths[row]):
                cause, hint = "has NaN, or a number too large for float32", "Remove the line, or train again."
            elif self.precision == "float16":
                hint = "Leave PRECISION out."
            raise line_error(self.file, rows.lines[row], f'the vector of "{rows.words[row][:40]}" {cause}', hint)
        return rows.vectors.astype(self.precision, copy=False)

    def _write(self, contents: Contents, scratch: Path, tables: dict[str, str]) -> None:
        words = contents.vocabulary.words
        ones = np.ones(len(words), np.int64)  # these files have no counts, only an order
        rows = pa.table([np.arange(len(words)), words, ones, ones], schema=WORD_SCHEMA)
        write_words(self.store.database, tables, rows, [0], self._kept_vectors(contents, scratch))

    def _kept_vectors(self, contents: Contents, scratch: Path) -> Iterator[np.ndarray]:
        kept, width = contents.vocabulary.kept, contents.model.width
        step = max(1, _APPEND_BYTES // (4 * width))
        with scratch.open("rb") as stream, self.reporter.task(f"{self.name}: storing", len(kept)) as advance:
            for start in range(0, len(kept), step):
                chosen = kept[start : start + step]
                yield np.fromfile(stream, self.precision, len(chosen) * width).reshape(1, -1, width)[:, chosen]
                advance(len(chosen))

    def _collection(self, contents: Contents, tables: dict[str, str]) -> Collection:
        vocabulary = contents.vocabulary
        return Collection(
            name=self.name,
            model=None,
            width=contents.model.width,
            verb="import",
            options=contents.options,
            layers=[0],
            fingerprint=contents.fingerprint,
            tables=tables,
            counts={
                "words": len(vocabulary.words),
                "tokens": 0,
                "contexts": 0,
                "corpus_tokens": 0,
                **vocabulary.left_out,
            },
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            origin={"source": self.file.name.partition("?")[0]},  # an address may hold a token
        )
