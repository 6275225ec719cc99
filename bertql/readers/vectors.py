"""The sources of IMPORT: a text file, word2vec's binary format, or a table of `word` and `vector`."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.readers.columns import is_flat_list, text_values
from bertql.readers.headers import column_key
from bertql.readers.paths import TYPED_SUFFIXES, SourceFile
from bertql.readers.tables import read_table
from bertql.readers.vector_text import Block, text_vectors

BLOCK_CHARACTERS = 1 << 21  # also the longest line
BLOCK_BYTES = 1 << 22
_LONGEST_WORD = 10_000
_WIDEST = 1 << 20
_BINARY_HEADER = re.compile(rb"(\d{1,12}) ([1-9]\d{0,6})[ \r]*\n")
_MODEL_SUFFIXES = (".ftz", ".kv", ".model", ".npy")
_SAVE_HINT = "For a fastText model, take its .vec file. Save a gensim model with save_word2vec_format."


@dataclass(frozen=True)
class VectorRows:
    """Each vector's line or row from 1, its word as it is written, and the vectors in float32."""

    lines: np.ndarray
    words: list[str]
    vectors: np.ndarray


@dataclass(frozen=True)
class VectorSource:
    name: str
    unit: str  # line or row
    blocks: Callable[[int | None], Iterator[Block]]

    def read(self, limit: int | None = None) -> Iterator[VectorRows]:
        return (VectorRows(*block) for block in self.blocks(limit))

    def error(self, number: int, cause: str, hint: str) -> BertqlError:
        return BertqlError(f"{self.name}, {self.unit} {number}: {cause}", hint)


def vector_file(file: SourceFile) -> VectorSource:
    if file.suffix in _MODEL_SUFFIXES:
        hint = "From Python, import a table of word and vector." if file.suffix == ".npy" else _SAVE_HINT
        raise BertqlError(f"{file.name} is not a file of words and their vectors", hint)
    if file.suffix in TYPED_SUFFIXES:
        return VectorSource(file.name, "row", lambda limit: _table_vectors(read_table(file, "word"), file.name, limit))
    if file.suffix == ".bin":
        return VectorSource(file.name, "row", partial(_binary_vectors, file))
    return VectorSource(file.name, "line", partial(_text_vectors, file))


def vector_table(batches: Iterable[pa.RecordBatch], name: str) -> VectorSource:
    return VectorSource(name, "row", partial(_table_vectors, batches, name))


def _text_vectors(file: SourceFile, limit: int | None) -> Iterator[Block]:
    try:
        yield from text_vectors(file, limit, BLOCK_CHARACTERS)
    except BertqlError as error:
        if isinstance(error.__cause__, UnicodeError) or "zero byte" in error.message:
            error.hint = f"If it is in word2vec's binary format, give it the extension .bin. {error.hint}"
        raise


def _binary_vectors(file: SourceFile, limit: int | None) -> Iterator[Block]:
    """After a header of text, each word ends at a space, and its float32 numbers and maybe a line feed follow."""
    with file.open_bytes() as stream:
        data = stream.read(BLOCK_BYTES)
        if not (header := _BINARY_HEADER.match(data)) or int(header[2]) > _WIDEST:
            raise BertqlError(f"{file.name} is not in word2vec's binary format", _SAVE_HINT)
        promised, size, place, count = int(header[1]), 4 * int(header[2]), header.end(), 0
        wanted = promised if limit is None else min(promised, limit)
        while count < wanted:
            words, vectors = [], []
            while count < wanted and 0 <= (space := data.find(b" ", place, place + _LONGEST_WORD)) < len(data) - size:
                count += 1
                words.append(_binary_word(file, count, data[place:space].lstrip(b"\n")))
                vectors.append(data[space + 1 : (place := space + 1 + size)])
            if words:
                matrix = np.frombuffer(b"".join(vectors), "<f4").reshape(len(words), -1)
                yield np.arange(count - len(words), count) + 1, words, matrix
            data, place = data[place:], 0
            more = stream.read(BLOCK_BYTES) if len(data) <= size + _LONGEST_WORD else b""
            if count < wanted and not more:
                hint = "If it was cut short, fetch it again. If it is text, give it the extension .vec."
                raise BertqlError(f"{file.name} promises {promised:,} words, and ends after {count:,}", hint)
            data += more
        if count == promised and data[place:].strip():
            hint = "Correct its header. If it is text, give it the extension .vec."
            raise BertqlError(f"{file.name} goes on after the {promised:,} words that it promises", hint)


def _binary_word(file: SourceFile, row: int, written: bytes) -> str:
    hint = "If the file is text, give it the extension .vec. If its words are in another encoding, name it: ENCODING."
    try:
        word = written.decode(file.encoding)
    except UnicodeError:
        word = ""
    if not word or "\n" in word or "\0" in word:
        raise BertqlError(f"{file.name}, row {row}: {written[:40]!r} is not a word", hint)
    return word


def _table_vectors(batches: Iterable[pa.RecordBatch], name: str, limit: int | None) -> Iterator[Block]:
    count, width = 0, None

    def refuse(is_bad: np.ndarray, cause: str, hint: str) -> None:
        for row in np.flatnonzero(is_bad)[:1]:
            raise BertqlError(f"{name}, row {count + row + 1}: {cause}", hint)

    for batch in filter(len, batches):
        batch = batch.slice(0, None if limit is None else limit - count)
        written, lists = _word_and_vector(batch, name)
        words = [word or "" for word in text_values(written, "word", name, count + 1)]
        refuse(np.array([not word.strip() for word in words]), "the word is missing", "Add it, or leave the row out.")
        widths = pc.list_value_length(lists).fill_null(0).to_numpy()
        refuse(widths == 0, "the vector is missing", "Add it, or leave the row out.")
        width = width or int(widths[0])
        refuse(widths != width, f"the vector does not have {width:,} numbers, as the first has", "Give all one width.")
        values = lists.flatten().cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False).reshape(-1, width)
        cause = "the vector has NaN, NULL or a number too large for float32"
        refuse(~np.isfinite(values).all(axis=1), cause, "Leave the row out.")
        yield np.arange(len(words)) + count + 1, words, values
        if (count := count + len(words)) == limit:
            return


def _word_and_vector(batch: pa.RecordBatch, name: str) -> tuple[pa.Array, pa.Array]:
    keys = [column_key(column) for column in batch.schema.names]
    if "word" not in keys or "vector" not in keys:
        cause = f"{name} needs the columns word and vector, and has {listed(batch.schema.names)}"
        raise BertqlError(cause, "Name them in SQL, as in FROM (SELECT token AS word, embedding AS vector FROM …).")
    lists = batch.column(keys.index("vector"))
    numeric = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
    if not is_flat_list(lists.type) or not any(is_kind(lists.type.value_type) for is_kind in numeric):
        cause = f"{name}, row 1: the vector is of the type {lists.type}, not a list of numbers"
        raise BertqlError(cause, "Give each word one flat list of numbers.")
    return batch.column(keys.index("word")), lists
