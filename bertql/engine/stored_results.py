"""The stored results as one statement sees them. Each file is opened once, so a writer's rename cannot mix two."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.render.schema import SWEEP_AXES, ResultSchema
from bertql.store.store import Store

_FORMAT_1_SCORES = ("mrr", "accuracy", "itself", "original", "other", "spearman", "pearson")


@dataclass(frozen=True)
class View:
    """Rows that SQL can name. `version` changes when they do."""

    version: Hashable
    source: Callable[[], Any]
    schema: ResultSchema | None = None


class StoredResults:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._opened: dict[str, View] = {}

    @cached_property
    def names(self) -> dict[str, Path]:
        return self._store.results()

    def open(self, name: str) -> View:
        if name not in self._opened:
            try:
                self._opened[name] = _view(pa.OSFile(str(self.names[name])))
            except (OSError, pa.ArrowException) as error:
                hint = f"Store it again with INTO {name}, or remove it with DROP TABLE {name}."
                raise BertqlError(f"the stored result {name} is damaged or gone: {error}", hint) from error
        return self._opened[name]


def _view(file: pa.NativeFile) -> View:
    import pyarrow.dataset as ds

    status, parquet = os.fstat(file.fileno()), ds.ParquetFileFormat()
    fragment = parquet.make_fragment(file)
    columns = fragment.physical_schema
    schema = ResultSchema.declared_by(columns) or _of_format_1(columns.names)
    rows = ds.FileSystemDataset([fragment], columns, parquet)
    return View((status.st_ino, status.st_mtime_ns), lambda: rows, schema)


def _of_format_1(columns: list[str]) -> ResultSchema:
    """Store format 1 kept no schema with a result, and its verbs' columns are a closed list."""
    scores = tuple(name for name in columns if name in _FORMAT_1_SCORES or name.startswith("p_at_"))
    return ResultSchema(
        axes=SWEEP_AXES[:4],
        measures=scores,
        higher_is_better=scores,
        set_pair=("a", "b"),
        coordinates=("x", "y"),
        occurrence=("context", "char_start", "char_end"),
    ).restricted_to(columns)
