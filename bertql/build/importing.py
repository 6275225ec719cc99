"""Word vectors from a file or a table to a published collection.

The first pass parses them into a scratch file, because which rows stay is known only when all words are.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from bertql.build.imported_words import ImportedWords, choose_words, outline
from bertql.build.publishing import CollectionWriter, Written, now
from bertql.build.writing import WORD_SCHEMA, rows_at_once, write_words
from bertql.common.casing import lower
from bertql.common.errors import BertqlError
from bertql.common.progress import Reporter
from bertql.common.text import byte_size, counted
from bertql.readers.vectors import VectorRows, VectorSource
from bertql.store.catalog import Collection
from bertql.store.options import BuildOptions, effective
from bertql.store.store import Store

_LENGTHS = {"float32": (1e-15, 1e15), "float16": (1e-3, 65504)}  # float32 must also hold the squares


@dataclass(frozen=True)
class ParsedVectors:
    """`path` holds the vectors of all rows, as raw values."""

    path: Path
    width: int
    options: BuildOptions
    fingerprint: str
    words: ImportedWords


class Importer(CollectionWriter[ParsedVectors]):
    """Without the option `case`, words keep theirs, and a source all in lower case is looked up in lower case."""

    def __init__(
        self, store: Store, reporter: Reporter, name: str, source: VectorSource, options: BuildOptions, replace: bool
    ) -> None:
        super().__init__(store, reporter, name, None, replace, {})
        self._source = source
        self._options = options

    def read(self, scratch: Path, existing: Collection | None) -> ParsedVectors:
        of_words, of_vectors, outlines = hashlib.sha256(), hashlib.sha256(), []
        path, wanted = scratch / "vectors", self._options
        lowering = partial(lower, rules=wanted["case_rules"]) if wanted.get("case") == "lower" else None
        with self.reporter.task(f"{self.name}: reading vectors") as advance, path.open("wb") as stream:
            for rows in self._source.read(wanted["limit"]):
                vectors = self._storable(rows)
                stream.write(vectors.data)
                of_vectors.update(vectors.data)
                of_words.update("".join(f"{word}\n" for word in rows.words).encode())
                outlines.append(outline(rows, lowering))
                advance(len(vectors))
        words = choose_words(self._source, outlines, lowering is not None) if outlines else None
        if words is None or not len(words.words):
            raise BertqlError(f"{self._source.name} holds no vectors, or only zeros", "Check the source.")
        case = wanted.get("case") or ("lower" if words.is_lower_case else "keep")
        options: BuildOptions = {"case": case, "limit": wanted["limit"], "precision": wanted["precision"]}
        if case == "lower" and wanted["case_rules"]:
            options["case_rules"] = wanted["case_rules"]
        inputs = json.dumps(["import", effective(options), of_words.hexdigest(), of_vectors.hexdigest()])
        return ParsedVectors(path, vectors.shape[1], options, hashlib.sha256(inputs.encode()).hexdigest(), words)

    def changes(self, inputs: ParsedVectors, existing: Collection) -> list[str]:
        if inputs.fingerprint == existing.fingerprint:
            return []
        names = inputs.options | existing.options
        changed = [name for name in names if inputs.options.get(name) != existing.options.get(name)]
        return [name.replace("_", " ") for name in changed] or ["data"]

    def write(self, inputs: ParsedVectors) -> Written:
        words, attempt = inputs.words.words, inputs.path.parent.name.removeprefix("scratch-")
        tables = {kind: f"{self.slot}_{attempt}_{kind}" for kind in ("words", "means")}
        ones = np.ones(len(words), np.int64)  # these sources have no counts, only an order
        rows = pa.table([np.arange(len(words)), words, ones, ones], schema=WORD_SCHEMA)
        write_words(self.store.database, tables, rows, [0], self._kept_vectors(inputs))
        collection = Collection(
            name=self.name,
            model=None,
            width=inputs.width,
            verb="import",
            options=inputs.options,
            layers=[0],
            fingerprint=inputs.fingerprint,
            tables=tables,
            counts={"words": len(words), "tokens": 0, "contexts": 0, "corpus_tokens": 0, **inputs.words.left_out},
            created=now(),
            origin={"source": self._source.name},
            sources=[inputs.fingerprint],
        )
        return Written(collection, f"{counted(len(words), 'word')}, {inputs.width:,} wide", inputs.words.notes)

    def costs(self, inputs: ParsedVectors) -> Iterator[tuple[str, str]]:
        words, precision = len(inputs.words.words), inputs.options["precision"]
        yield "read", f"{len(inputs.words.kept):,} vectors, {inputs.width:,} wide"
        yield from (("skip", note) for note in inputs.words.notes)
        yield "write", f"{counted(words, 'word')} as layer 0, in {precision}"
        yield "disk", f"{byte_size(words * inputs.width * np.dtype(precision).itemsize)}, and as much again meanwhile"

    def _storable(self, rows: VectorRows) -> np.ndarray:
        precision = self._options["precision"]
        lengths = np.sqrt(np.einsum("ij,ij->i", rows.vectors, rows.vectors, dtype=np.float64))
        shortest, longest = _LENGTHS[precision]
        for row in np.flatnonzero((lengths != 0) & ~((shortest <= lengths) & (lengths <= longest))):
            cause, hint = f"has length {lengths[row]:.3g}, too far from 1 for {precision}", "Scale the vectors."
            if not np.isfinite(lengths[row]):
                cause, hint = "has NaN, or a number too large for float32", "Remove it, or train again."
            elif precision == "float16":
                hint = "Leave PRECISION out."
            raise self._source.error(rows.lines[row], f'the vector of "{rows.words[row][:40]}" {cause}', hint)
        return np.ascontiguousarray(rows.vectors, precision)

    def _kept_vectors(self, inputs: ParsedVectors) -> Iterator[np.ndarray]:
        kept, width, precision = inputs.words.kept, inputs.width, inputs.options["precision"]
        step = rows_at_once(8 * width)
        with inputs.path.open("rb") as stream, self.reporter.task(f"{self.name}: storing", len(kept)) as advance:
            for start in range(0, len(kept), step):
                chosen = kept[start : start + step]
                yield np.fromfile(stream, precision, len(chosen) * width).reshape(1, -1, width)[:, chosen]
                advance(len(chosen))
