"""INTO "file": a table written whole or not at all, in the format that the suffix names."""

import os
import string
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.files import replacing
from bertql.common.text import listed
from bertql.common.threads import map_ahead
from bertql.render.figures.chart import IMAGE_SUFFIXES, SWEEP_COLUMNS, is_numeric
from bertql.render.files.formats import write_table
from bertql.render.values import distinct_names

if TYPE_CHECKING:
    import numpy as np

_SEPARATORS = frozenset(string.whitespace)  # ASCII only: a word may hold a non-breaking space
_ROWS_AT_ONCE = 512


def check_target(path: str) -> None:
    """Refuse, before the query runs, a path that could not be written after it."""
    target = _local(path)
    if "://" in path:
        raise BertqlError(f'"{path}" is not a local path', "Write the result to a local file, and copy that.")
    if path.endswith(("/", os.sep)) or target.is_dir():
        raise BertqlError(f'"{path}" is a folder', f'Name a file, such as "{Path(path) / "result.csv"}".')
    if target.suffix.lower() in IMAGE_SUFFIXES:
        raise BertqlError(f'"{path}" is an image, and INTO writes tables', f'For the figure, write PLOT "{path}".')
    if target.suffix.lower() not in _WRITERS:
        raise BertqlError(f'cannot tell a format from the name "{path}"', f"End it with {listed(_WRITERS, 'or')}.")
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise BertqlError(f'cannot write "{path}": {folder} is not a writable folder', "Choose another path.")


def export(table: pa.Table, path: str) -> None:
    check_target(path)
    target = _local(path)
    try:
        with replacing(target) as draft:
            _WRITERS[target.suffix.lower()](table.rename_columns(distinct_names(table.column_names)), draft)
    except OSError as error:
        hint = "Check the path, its permissions and the free space."
        raise BertqlError(f'cannot write "{path}": {error.strerror or error}', hint) from error


def _local(path: str) -> Path:
    return Path(os.path.expanduser(path))


def _write_text(format_name: str, table: pa.Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        write_table(table, format_name, stream)


def _write_parquet(table: pa.Table, path: Path) -> None:
    import pyarrow.parquet as pq

    try:
        pq.write_table(table, path)
    except pa.ArrowNotImplementedError as error:
        raise BertqlError(f"Parquet cannot hold this result: {error}", "Cast that column to VARCHAR in SQL.") from error


def _write_workbook(table: pa.Table, path: Path) -> None:
    from bertql.render.files.workbook import write_workbook

    write_workbook(table, path)


def _write_npy(table: pa.Table, path: Path) -> None:
    import numpy as np

    with path.open("wb") as stream:
        np.save(stream, _matrix(table, ".npy"))


def _write_word2vec(table: pa.Table, path: Path) -> None:
    matrix = _matrix(table, ".vec")
    words = _column(table, "word", ".vec").cast(pa.large_string()).to_pylist()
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
            "Write a .npy or .parquet file, or SELECT word || '_' || id AS word, vector FROM (VECTORS …).",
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
    import pyarrow.compute as pc

    vectors = _column(table, "vector", suffix)
    for name in SWEEP_COLUMNS:
        if name in table.column_names and pc.count_distinct(table[name]).as_py() > 1:
            hint = "Write a file for each, or one .parquet file."
            raise BertqlError(f"a {suffix} file cannot say which {name} a vector is from", hint)
    is_list = isinstance(vectors.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if not (is_list and is_numeric(vectors.type.value_type)):
        raise BertqlError(f"the column vector holds {vectors.type}, not lists of numbers", "Get vectors with VECTORS.")
    widths = pc.unique(pc.list_value_length(vectors)).to_pylist() or [getattr(vectors.type, "list_size", 0)]
    numbers = pc.list_flatten(vectors)
    if len(widths) > 1 or vectors.null_count or numbers.null_count:
        raise BertqlError(
            f"a {suffix} file needs whole vectors of one width", "Leave out the other rows, or write a .parquet file."
        )
    return numbers.cast(pa.float32(), safe=False).to_numpy().reshape(table.num_rows, widths[0])


def _column(table: pa.Table, name: str, suffix: str) -> pa.ChunkedArray:
    if name not in table.column_names:
        raise BertqlError(
            f"a {suffix} file needs a column named {name}, and the result has {listed(table.column_names)}",
            f'Write VECTORS set INTO "file{suffix}", or choose another format.',
        )
    return table[name]


_WRITERS: dict[str, Callable[[pa.Table, Path], None]] = {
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
