"""Which rows of imported vectors become words of a collection, and under which spelling."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.text import normalize
from bertql.readers.vectors import VectorRows, VectorSource

# A large file may list a word twice by accident. Past this share of its rows, to keep the first would be a guess.
_STRAY_REPEATS = 0.001
_DECIMAL = r"(?i)^[-+]?(\d*\.\d+(e[-+]?\d+)?|\d+e[-+]\d+)$"


@dataclass(frozen=True)
class ImportedWords:
    """`kept` has an entry for each row of the source. `left_out` counts the rest by cause, and `notes` name some."""

    words: pa.Array
    kept: np.ndarray
    left_out: dict[str, int]
    notes: list[str]

    @property
    def is_lower_case(self) -> bool:
        return bool(pc.all(pc.equal(self.words, pc.utf8_lower(self.words))).as_py())


def outline(rows: VectorRows, lowering: Callable[[str], str] | None) -> pa.Table:
    """All that `choose_words` needs of a block, without its vectors."""
    normal = [normalize(word) or word for word in rows.words]
    return pa.table(
        {
            "written": pa.array(rows.words, pa.large_string()),
            "normal": pa.array(list(map(lowering, normal)) if lowering else normal, pa.large_string()),
            "line": rows.lines,
            "zero": ~rows.vectors.any(axis=1),
            "checksum": np.array([zlib.crc32(vector) for vector in rows.vectors], np.uint32),
        }
    )


def choose_words(source: VectorSource, outlines: Sequence[pa.Table], lowercase: bool) -> ImportedWords:
    """Of rows with one word the first stays, which in these files is the most frequent."""
    rows = pa.concat_tables(outlines).combine_chunks()
    zero, lines, checksums = (rows[name].to_numpy() for name in ("zero", "line", "checksum"))
    written, normal = (pc.if_else(zero, None, rows[name].chunk(0)) for name in ("written", "normal"))
    first, first_normal = (pc.index_in(words, words).to_numpy() for words in (written, normal))
    places = np.arange(len(rows))

    def quoted(row: np.integer) -> str:
        return f'"{rows["written"][row].as_py()[:40]}"'

    if pc.mean(pc.match_substring_regex(rows["written"], _DECIMAL)).as_py() > 0.5:
        hint = "Put each vector's word before it."
        raise source.error(lines[0], f"most {source.unit}s start with a decimal number, and not with a word", hint)

    repeated = ~zero & (first != places)
    disputed = np.flatnonzero(repeated & (checksums != checksums[first]))
    if len(disputed) > _STRAY_REPEATS * len(rows):
        cause = f"{quoted(disputed[0])} already has another vector, on {source.unit} {lines[first[disputed[0]]]}"
        hint = f"A word has one vector. Rename or remove the repeats: {len(disputed):,} in all."
        raise source.error(lines[disputed[0]], cause, hint)

    merged = ~zero & ~repeated & (first_normal != places)
    words = normal
    if not lowercase:  # a word whose normal form is another row's stays as it is written
        words = pc.if_else(pc.or_(merged, pc.is_in(normal, written)), written, normal)
        merged = np.zeros_like(merged)

    left_out = {
        "zero_vectors": (zero, "has a vector of zeros, and so no direction"),
        "repeated": (repeated, f"is on an earlier {source.unit} too"),
        "merged": (merged, "is an earlier word in another case"),
    }
    notes = [
        f"{source.name}, {source.unit} {lines[row]}: {quoted(row)} {cause}. "
        f"Such {source.unit}s are left out: {chosen.sum():,} in all"
        for chosen, cause in left_out.values()
        for row in np.flatnonzero(chosen)[:1]
    ]
    kept = ~(zero | repeated | merged)
    counts = {name: int(chosen.sum()) for name, (chosen, _) in left_out.items()}
    return ImportedWords(words.filter(kept), kept, counts, notes)
