"""What a query returns."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.engine.kinds import CONTEXT_TYPE
from bertql.render.figures.chart import Chart
from bertql.render.values import rows_of

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Result:
    """One tidy table. It iterates as row dicts."""

    table: pa.Table
    notes: tuple[str, ...] = ()
    make_chart: Callable[[], Chart] | None = None

    @property
    def columns(self) -> list[str]:
        return self.table.column_names

    def arrow(self) -> pa.Table:
        return self.table

    def df(self) -> pandas.DataFrame:
        """SQL's decimals, such as the sum of integers, become NumPy numbers. Rows share the string of a context."""
        columns = dict(zip(self.columns, map(_without_decimals, self.table.columns), strict=True))
        texts = {name: self[name] for name, column in columns.items() if column.type == CONTEXT_TYPE}
        frame = pa.table(columns | dict.fromkeys(texts, pa.nulls(len(self)))).to_pandas()
        import pandas

        return frame.assign(
            **{name: pandas.array(texts[name], pandas.StringDtype("python", float("nan"))) for name in texts}
        )

    def numpy(self) -> np.ndarray:
        """The `vector` column, as a float32 matrix with a row for each of the result's."""
        from bertql.render.files.export import vector_matrix

        return np.array(vector_matrix(self.table, "a matrix"))

    def chart(self) -> Chart:
        if self.make_chart is None:
            raise BertqlError("this result has no figure of its own", "Say what to draw with: PLOT _ y BY x")
        return self.make_chart()

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """The query's natural figure, also saved as png, svg, pdf or html if a path is given."""
        from bertql.render.display import inline_figure
        from bertql.render.figures.image import save

        chart = self.chart()
        if path is not None:
            save(chart, Path(path))
        return inline_figure(chart)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(names, row, strict=True)) for names in [self.columns] for row in rows_of(self.table))

    def __len__(self) -> int:
        return self.table.num_rows

    def __getitem__(self, key: int | slice | str) -> Any:
        """A row, a list of rows, or a column's values."""
        if isinstance(key, str):
            return [value for (value,) in rows_of(self.table.select([key]))]
        rows = range(len(self))[key]
        return self.table.slice(rows, 1).to_pylist()[0] if isinstance(rows, int) else [self[row] for row in rows]

    def __repr__(self) -> str:
        from bertql.render.display import as_text

        return as_text(self.table)

    def _repr_html_(self) -> str:
        from bertql.render.tables.html import as_html

        return as_html(self.table, self.notes)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets `Connection.register`, and any library that reads Arrow, take a result as it is."""
        return self.table.__arrow_c_stream__(requested_schema)


@dataclass(frozen=True)
class Outcome:
    """What one statement leaves for an interface to show."""

    result: Result | None = None
    drawing: Chart | None = None  # PLOT without a file
    shown: bool = True  # false when the result was sent elsewhere: INTO a file, or CREATE TABLE
    seconds: float = 0.0


def _without_decimals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_decimal(column.type):
        return column
    if not column.type.scale:
        with suppress(pa.ArrowInvalid):  # past 64 bits
            return column.cast(pa.int64())
    return column.cast(pa.float64())
