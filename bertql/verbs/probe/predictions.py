"""PREDICTIONS: a row for each test item, and the confusion matrix of those rows."""

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from bertql.engine.kinds import OCCURRENCE
from bertql.engine.stored import StoredSet
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema

if TYPE_CHECKING:
    from bertql.verbs.probe import Probe

PREDICTIONS = ResultSchema(
    keys=("token_offset", "solver", "context_id", "position"), measures=("probability",), occurrence=OCCURRENCE
)
SHOWN_CLASSES = 20  # with one more for the rest, each cell still has room for its count
OTHERS = "(others)"
_SWEPT = ("model", "layer", "seed", "token_offset", "solver")


def prediction_rows(test: StoredSet, tested: pa.Table, query: Probe) -> pa.Table:
    """With BY's column too, unless the rows have a column of that name."""
    answers = {name: tested[name] for name in ("label", "predicted", "probability", *["fold"] * bool(query.folds))}
    columns = test.names(test.rows) | answers | test.occurrences(test.rows)
    if (by := query.held_by) and by.value.lower() not in (*columns, *_SWEPT):
        columns[by.value] = test.column(by.value)
    return pa.table(columns)


def confusion_matrix(rows: pa.Table) -> Chart:
    """A cell's colour is its share of the rows with that label. The commonest labels come first."""
    schema = ResultSchema.of(rows)
    panels = [name for name in ("token_offset", "solver") if len(rows[name].unique()) > 1]
    by = [*schema.axes, *panels]
    counts = pa.table(pc.value_counts(rows["label"]).flatten(), ["label", "n"])
    classes = counts.sort_by([("n", "descending"), ("label", "ascending")])["label"][:SHOWN_CLASSES].combine_chunks()
    places = {name: pc.index_in(rows[name], classes).fill_null(len(classes)) for name in ("label", "predicted")}
    cells = pa.table({name: rows[name] for name in by} | places)
    cells = cells.group_by([*by, *places], use_threads=False).aggregate([([], "count_all")])
    keys = list(zip(*(cells[name].to_pylist() for name in (*by, "label")), strict=True))
    totals = dict.fromkeys(keys, 0)
    for key, count in zip(keys, cells["count_all"].to_pylist(), strict=True):
        totals[key] += count
    if any(pc.max(own).as_py() == len(classes) for own in places.values()):
        classes = pa.array([*classes.cast(pa.string()).to_pylist(), OTHERS])
    matrix = pa.table(
        {name: cells[name] for name in by}
        | {name: classes.take(cells[name]) for name in places}
        | {"n": cells["count_all"], "share": pc.divide(cells["count_all"], [float(totals[key]) for key in keys])}
    ).take(pc.sort_indices(cells["label"]))
    table = ResultSchema(axes=schema.axes).attached_to(matrix)
    return Chart(table, "heatmap", "predicted", ("share",), ("label",), labels="n", square=True, panels=tuple(panels))
