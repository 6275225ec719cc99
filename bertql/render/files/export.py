"""INTO "file": a table written whole or not at all, in the format that the suffix names."""

import string
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.common.threads import map_ahead
from bertql.render.files.formats import write_table
from bertql.render.schema import ResultSchema
from bertql.render.targets import FIGURE_SUFFIXES, check_writable, writing
from bertql.render.values import distinct_names, exact_text, factorize, is_numeric, rows_of

if TYPE_CHECKING:
    import numpy as np

_SEPARATORS = frozenset(string.whitespace)  # ASCII only: a word may hold a non-breaking space
_ROWS_AT_ONCE = 512

Writers = Mapping[str, Callable[[pa.Table, Path], None]]  # by suffix


def check_target(path: str, writers: Writers | None = None) -> None:
    """Refuse, before the query runs, a path that could not be written after it. `writers` are a verb's own formats."""
    known = {**_WRITERS, **(writers or {})}
    check_writable(path, "result.csv")
    suffix = Path(path).suffix.lower()
    if suffix in FIGURE_SUFFIXES:
        raise BertqlError(f'"{path}" is a figure, and INTO writes tables', f'For the figure, write PLOT "{path}".')
    if suffix not in known:
        raise BertqlError(f'cannot tell a format from the name "{path}"', f"End it with {listed(known, 'or')}.")


def export(table: pa.Table, path: str, writers: Writers | None = None) -> None:
    check_target(path, writers)
    renamed = table.rename_columns(distinct_names(table.column_names)).replace_schema_metadata(table.schema.metadata)
    with writing(path) as draft:
        {**_WRITERS, **(writers or {})}[Path(path).suffix.lower()](renamed, draft)


def _write_text(format_name: str, table: pa.Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        write_table(table, format_name, stream)


def _write_parquet(table: pa.Table, path: Path) -> None:
    from bertql.render.files.parquet import write_parquet

    write_parquet(table, path)


def _write_workbook(table: pa.Table, path: Path) -> None:
    from bertql.render.files.workbook import write_workbook

    write_workbook(table, path)


def _write_npy(table: pa.Table, path: Path) -> None:
    import numpy as np

    with path.open("wb") as stream:
        np.save(stream, _matrix(table, ".npy"))


def _write_word2vec(table: pa.Table, path: Path) -> None:
    matrix = _matrix(table, ".vec")
    words = [exact_text(word) for (word,) in rows_of(_column(table, "word", "a .vec file"))]
    for word in words:
        if not word or not _SEPARATORS.isdisjoint(word):
            raise BertqlError(
                f"a .vec file cannot hold the word {word!r}: spaces separate its fields",
                "Write a .parquet file, or SELECT replace(word, ' ', '_') AS word, vector FROM (VECTORS …).",
            )
    if len(set(words)) < len(words):
        [(word, count)] = Counter(words).most_common(1)
        raise BertqlError(
            f"a .vec file holds one vector a word, and {word!r} has {count:,}",
            "Write a .npy or .parquet file, or number the words: "
            "SELECT word || '_' || row_number() OVER () AS word, vector FROM (VECTORS …).",
        )
    blocks = (matrix[start : start + _ROWS_AT_ONCE] for start in range(0, len(matrix), _ROWS_AT_ONCE))
    rows = chain.from_iterable(map_ahead(_spelled_rows, blocks, pa.cpu_count()))
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write("{} {}\n".format(*matrix.shape))
        stream.writelines(f"{word} {row}\n" for word, row in zip(words, rows, strict=True))


def _spelled_rows(matrix: np.ndarray) -> list[str]:
    """Arrow writes the fewest digits that bring each float32 back exactly."""
    import pyarrow.compute as pc

    numbers = pa.array(matrix.ravel()).cast(pa.string())
    starts = [row * matrix.shape[1] for row in range(len(matrix) + 1)]
    return pc.binary_join(pa.ListArray.from_arrays(starts, numbers), " ").to_pylist()


def _matrix(table: pa.Table, suffix: str) -> np.ndarray:
    for name in ResultSchema.of(table).axes:
        if not pa.types.is_nested(table[name].type) and len(factorize(table[name])[1]) > 1:
            hint = "Write a file for each, or one .parquet file."
            raise BertqlError(f"a {suffix} file cannot say which {name} a vector is from", hint)
    return vector_matrix(table, f"a {suffix} file")


def vector_matrix(table: pa.Table, purpose: str) -> np.ndarray:
    import pyarrow.compute as pc

    vectors = _column(table, "vector", purpose)[0]
    is_list = isinstance(vectors.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if not (is_list and is_numeric(vectors.type.value_type)):
        raise BertqlError(f"the column vector holds {vectors.type}, not lists of numbers", "Get vectors with VECTORS.")
    widths = pc.unique(pc.list_value_length(vectors)).to_pylist() or [getattr(vectors.type, "list_size", 0)]
    numbers = pc.list_flatten(vectors)
    if len(widths) > 1 or vectors.null_count or numbers.null_count:
        raise BertqlError(
            f"{purpose} needs whole vectors of one width", "Leave out the other rows, or write a .parquet file."
        )
    return numbers.cast(pa.float32(), safe=False).to_numpy().reshape(table.num_rows, widths[0])


def _column(table: pa.Table, name: str, purpose: str) -> pa.Table:
    if name not in table.column_names:
        raise BertqlError(
            f"{purpose} needs a column named {name}, and the result has {listed(table.column_names)}",
            "Get the vectors with VECTORS set, or choose another format.",
        )
    return table.select([name])


_WRITERS: Writers = {
    ".csv": partial(_write_text, "csv"),
    ".tsv": partial(_write_text, "tsv"),
    ".json": partial(_write_text, "json"),
    ".jsonl": partial(_write_text, "jsonl"),
    ".md": partial(_write_text, "markdown"),
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
    ".npy": _write_npy,
    ".vec": _write_word2vec,
}
