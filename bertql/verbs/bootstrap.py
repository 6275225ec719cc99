"""BOOTSTRAP table USING (aggregate): an interval for any SQL aggregate, by running it over resampled rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at
from bertql.common.text import counted, normalize
from bertql.engine.bound_sql import BoundSql
from bertql.engine.grouped_rows import GroupedRows, baselines_of, paired_groups
from bertql.engine.scope import Scope
from bertql.engine.scores import Stratum
from bertql.engine.sources import files_of, table_of
from bertql.engine.sql.averages import averaging_conditions
from bertql.engine.steps import Line, Output, Step
from bertql.engine.uncertainty import (
    COMPARISON,
    FEW_DOCUMENTS,
    INTERVAL,
    NO_COUNTERPART,
    NO_WIDTH,
    ONLY_COMMON_ITEMS,
    Confidence,
    notes_on_correction,
)
from bertql.engine.units import ChosenUnits
from bertql.engine.views import for_duckdb
from bertql.kernels.intervals import FEWEST_UNITS, Resamples, holm
from bertql.kernels.resampling import affordable, draws
from bertql.language.statements import Help, Query
from bertql.language.syntax import Clause, File, Names, Source, SqlText, value_of
from bertql.render.figures.chart import Chart, Kind
from bertql.render.schema import ResultSchema
from bertql.render.values import column_named, is_numeric

MAX_ROWS, MAX_GROUPS = 10_000_000, 10_000
_ROWS_IN_ALL = 40_000_000  # past it there are fewer resamples
_BYTES_AT_ONCE = 64 << 20
_BOOKKEEPING = 40  # bytes for each resampled row
_CELL = "bertql_cell"
_AGGREGATE = f"SELECT {_CELL}, ({{sql}}) FROM {{rows}} GROUP BY {_CELL}"
_EXAMPLE = "USING (avg(good < bad))"


@dataclass(frozen=True)
class Bootstrap(Query):
    source: Source
    aggregate: Clause[SqlText] | None = None
    groups: Clause[Names] | None = None
    unit: Clause[str] | None = None
    confidence: Clause[float | None] | None = None
    versus: Clause[tuple[str, str]] | None = None  # a column of BY, and the baseline's value
    seed: Clause[int] | None = None

    help = Help(
        "an interval around any SQL aggregate of a table or a query.",
        "BOOTSTRAP table USING (aggregate) [BY column, …]\n"
        "  [UNIT column] [CONFIDENCE 0.95] [VERSUS column value] [SEED n]",
        "BOOTSTRAP en.tokens USING (avg(pieces > 1));",
    )

    def prepare(self, scope: Scope) -> Step:
        return Resampling(self, scope)


class Resampling(Step):
    """Each group's units are drawn among themselves. DuckDB then aggregates many resamples in one query."""

    def __init__(self, query: Bootstrap, scope: Scope) -> None:
        self.query, self.scope, self.confidence = query, scope, Confidence.of(query.confidence)
        self.sql = query.required(query.aggregate, _EXAMPLE).value
        self.table = table = _table(query.source, scope)
        self.by = list(dict.fromkeys(column_named(table, by.value, by.span) for by in value_of(query.groups, ())))
        if not 0 < len(table) <= MAX_ROWS:
            limit = f"the table has {len(table):,} rows, and the limit is {MAX_ROWS:,}"
            hint = "Sum it up by unit in SQL first." if len(table) else "Check the query's filters."
            raise BertqlError(limit if len(table) else "the table has no rows", hint, query.source.span)
        own = {"n", "value", *INTERVAL, *COMPARISON * bool(query.versus)}
        if query.groups and (taken := own.intersection(map(str.lower, self.by))):
            message = f"the result has a column {min(taken)} of its own"
            raise BertqlError(message, "Rename that of the table with AS in SQL.", query.groups.span)
        words = {normalize(token.unquoted).lower() for token in self.sql.tokens}
        if "over" in words and "select" not in words and "over" not in table.column_names:
            hint = "Compute it in a query, and BOOTSTRAP that query's rows."
            raise BertqlError("a window function would reach across resamples", hint, self.sql.span)
        self.used = [name for name in table.column_names if normalize(name).lower() in words or "columns" in words]
        self.chosen = ChosenUnits.of([Stratum.of_table(table, ())], query.unit or self._declared_unit())
        self.order, group, unit = self._sorted()
        self.sizes = np.bincount(group)
        if len(self.sizes) > MAX_GROUPS:
            message = f"that is {len(self.sizes):,} groups, and the limit is {MAX_GROUPS:,}"
            raise BertqlError(message, "Filter the table, or group by fewer columns.", (query.groups or query).span)
        strata = np.bincount(group[np.flatnonzero(np.diff(unit, prepend=-1))])
        self.grouped = GroupedRows(np.arange(len(table)), group, unit, strata)
        self.effective = self.grouped.effective
        firsts = self.order[np.cumsum(self.sizes) - self.sizes]
        self.keys = {name: table[name].take(firsts) for name in self.by}
        self.resamples = affordable(self.confidence.resamples, len(table), _ROWS_IN_ALL)
        self._require_units()
        if query.versus:
            self._pair(query.versus)

    def describe(self) -> Iterator[Line]:
        yield Line("resample", f"{self.confidence} intervals, from {self.resamples:,} draws of {self._drawn}")
        yield Line("sql", f"{self._label}, over {counted(len(self.table), 'row')} a draw")
        if self.query.versus:
            baseline = " ".join(self.query.versus.value)
            yield Line(
                "versus", f"each group against {baseline}, on the units that both have; p-values are Holm-corrected"
            )

    def run(self) -> Output:
        estimates, resampled = self._resampled(self.grouped)
        bounds = np.full((len(self.sizes), 2), np.nan)
        for group, (values, effective) in enumerate(zip(resampled.T, self.effective, strict=True)):
            if effective >= FEWEST_UNITS and (own := Resamples(estimates[group], values, effective - 1)).is_defined:
                bounds[group] = own.interval(self.confidence.level)
        numbers = dict(zip(("value", *INTERVAL), (estimates, *bounds.T), strict=True))
        notes = list(self._notes(bounds))
        if self.query.versus:
            numbers |= self._differences()
            notes += self._notes_on_differences(int(np.isfinite(numbers["p_value"]).sum()))
        table = pa.table(
            self.keys
            | {"n": self.sizes}
            | {name: pa.array(values, from_pandas=True) for name, values in numbers.items()}
        )
        axes = tuple(name for name in self.by if name in ResultSchema.of(self.table).axes)
        keys = tuple(name for name in self.by if name not in axes)
        schema = ResultSchema(axes, keys, tuple(numbers), headline="value", unit=value_of(self.query.unit, None))
        table = schema.attached_to(table)
        return Output(table, tuple(notes), lambda: self._chart(table))

    def _declared_unit(self) -> Clause[str] | None:
        """The rows of a score's DETAIL are drawn by the score's own unit."""
        table = self.table
        if "context_id" in table.column_names and not table["context_id"].null_count:
            return None
        varying = [name for name in ResultSchema.of(table).unit_columns if len(table[name].unique()) > 1]
        if len(varying) > 1:
            message = f"these rows are pairs, which share their {varying[0]} and {varying[1]} with other rows"
            hint = f"CONFIDENCE on the query draws both members. To draw by one alone, add UNIT {varying[0]}."
            raise BertqlError(message, hint, self.query.source.span)
        return Clause("unit", varying[0], span=self.query.source.span) if varying else None

    def _sorted(self) -> tuple[np.ndarray, ...]:
        """The rows by group and unit, with their numbers. Rows that are their own units are sorted by their values,
        since SQL may give them in another order each time."""
        from bertql.engine.sql.arrow import in_their_order

        are_rows = self.chosen.units.count == len(self.table)
        keys = {f"key_{place}": self.table[name] for place, name in enumerate([*self.by, *self.used * are_rows])}
        rows = pa.table(keys | {"unit": self.chosen.units.first, "place": np.arange(len(self.table))})
        by, within = list(keys)[: len(self.by)], ", ".join([*keys, "unit"])
        group = f"dense_rank() OVER (ORDER BY {', '.join(by)}) - 1" if by else "0"
        query = f"SELECT place, {group}, unit FROM (SELECT {in_their_order(rows)} FROM rows) ORDER BY {within}, place"
        order, groups, units = (
            c.to_numpy() for c in self.scope.session.sql.table(query, rows=for_duckdb(rows)).columns
        )
        is_new = (np.diff(groups, prepend=-1) != 0) | (np.diff(units, prepend=-1) != 0)
        return order, groups, np.cumsum(is_new) - 1

    def _require_units(self) -> None:
        if not self.chosen.are_enough:
            raise self.chosen.too_few((self.query.unit or self.query.source).span)
        if self.query.groups and self.effective.max() < FEWEST_UNITS:
            message = f"an interval needs {FEWEST_UNITS} units, and no group has that many {self.chosen.plural}"
            hint = "Group by fewer columns, or name a smaller unit that is still independent with UNIT."
            raise BertqlError(message, hint, self.query.groups.span)

    def _pair(self, versus: Clause[tuple[str, str]]) -> None:
        self.baselines = baselines_of(pa.table(self.keys), versus)
        pairs = {group: baseline for group, baseline in self.baselines.items() if baseline is not None}
        if (rows := sum(self.sizes[group] + self.sizes[own] for group, own in pairs.items())) > 2 * MAX_ROWS:
            message = f"the groups and their baselines have {rows:,} rows, and the limit is {2 * MAX_ROWS:,}"
            raise BertqlError(message, "Sum them up by unit in SQL first.", versus.span)
        self.compared, self.paired = paired_groups(self.sizes, self.chosen.units.first[self.order], pairs)
        if not self.compared or self.paired.effective.max() < FEWEST_UNITS:
            message = f"no group shares {FEWEST_UNITS} {self.chosen.plural} with its baseline, as a comparison needs"
            hint = (
                "VERSUS pairs the groups on UNIT: name what they have in common, as in UNIT word. "
                "For groups of different items, read low and high."
            )
            raise BertqlError(message, hint, versus.span)

    def _differences(self) -> dict[str, np.ndarray]:
        estimates, resampled = (values[..., ::2] - values[..., 1::2] for values in self._resampled(self.paired))
        columns = np.full((len(COMPARISON), len(self.sizes)), np.nan)
        for group, estimate, values, effective in zip(
            self.compared, estimates, resampled.T, self.paired.effective, strict=True
        ):
            if effective >= FEWEST_UNITS and (own := Resamples(estimate, values, effective - 1)).is_defined:
                columns[:, group] = estimate, *own.test(self.confidence.level)
        return dict(zip(COMPARISON, columns, strict=True)) | {"p_value": holm(columns[-1])}

    def _resampled(self, grouped: GroupedRows) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's value, and resample x cell."""
        rows, groups = len(grouped.places), grouped.cell_count
        estimates, values = self._aggregated(grouped.places, grouped.cells, groups), []
        at_once = max(_BYTES_AT_ONCE // (self._rows.nbytes * rows // len(self.table) + _BOOKKEEPING * rows), 1)
        places = np.tile(grouped.places.astype(np.int32), min(at_once, self.resamples))
        cells = (groups * np.arange(len(places) // rows)[:, None] + grouped.cells).astype(np.int32).ravel()
        with self.scope.session.reporter.task("BOOTSTRAP", self.resamples, worth_showing=rows > 100_000) as advance:
            for counts in draws(grouped.strata, self.resamples, at_once, value_of(self.query.seed, 0)):
                repeats = counts.take(grouped.units, axis=1).ravel()
                drawn, own = (column[: len(repeats)].repeat(repeats) for column in (places, cells))
                values.append(self._aggregated(drawn, own, groups * len(counts)))
                advance(len(counts))
        return estimates, np.concatenate(values).reshape(-1, groups)

    def _aggregated(self, places: np.ndarray, cells: np.ndarray, size: int) -> np.ndarray:
        columns = {name: self._rows[name].take(places) for name in self.used}
        try:
            keys, own = self._bound.over(pa.table(columns | {_CELL: cells}), _AGGREGATE).columns
        except BertqlError as error:
            raise self._explained(error) from None
        if len(own) != size or not (is_numeric(own.type) or pa.types.is_boolean(own.type)):
            raise BertqlError(
                "USING must give one number for a group of rows", f"Write, say, {_EXAMPLE}.", self.sql.span
            )
        values = np.empty(size)
        values[keys.to_numpy()] = own.cast(pa.float64(), safe=False).to_numpy()
        return values

    def _explained(self, error: BertqlError) -> BertqlError:
        """The query that failed is not the user's, and has only the columns that the expression names."""
        if "GROUP BY" in f"{error.message} {error.hint}":
            hint = f"Put each column inside one, as in {_EXAMPLE}."
            return BertqlError("USING needs an aggregate, such as avg or median", hint, self.sql.span)
        try:
            self._bound.over(for_duckdb(self.table.slice(0, 0)), "SELECT ({sql}) FROM {rows}")
        except BertqlError as plainer:
            return plainer
        return error

    @cached_property
    def _bound(self) -> BoundSql:
        bound = BoundSql(self.sql, self.scope)
        bound.text = averaging_conditions(bound.text)
        return bound

    @cached_property
    def _rows(self) -> pa.Table:
        return for_duckdb(self.table.select(self.used)).take(self.order).combine_chunks()

    @property
    def _drawn(self) -> str:
        return self.chosen.description + f", separately in each of {counted(len(self.sizes), 'group')}" * bool(self.by)

    @property
    def _label(self) -> str:
        return " ".join(self.sql.text.split())

    def _notes(self, bounds: np.ndarray) -> Iterator[str]:
        yield f"the {self.confidence} intervals resample {self._drawn}"
        if self.chosen.has_few_documents:
            yield FEW_DOCUMENTS
        if few := int((self.effective < FEWEST_UNITS).sum()):
            yield f"too few units for an interval in {counted(few, 'group')}: it needs {FEWEST_UNITS}"
        if undefined := int(np.isnan(bounds[:, 0]).sum()) - few:
            yield f"the aggregate is undefined in many resamples of {counted(undefined, 'group')}"
        if (bounds[:, 0] == bounds[:, 1]).any():
            yield NO_WIDTH

    def _notes_on_differences(self, tests: int) -> Iterator[str]:
        yield from notes_on_correction(tests)
        paired = [baseline for baseline in self.baselines.values() if baseline is not None]
        if len(paired) < len(self.baselines):
            yield NO_COUNTERPART
        if untested := len(paired) - tests:
            needs = f"{FEWEST_UNITS} units in common with the baseline, and a defined aggregate"
            yield f"no comparison in {counted(untested, 'group')}: it needs {needs}"
        if len(self.paired.places) < sum(self.sizes[own] + self.sizes[self.baselines[own]] for own in self.compared):
            yield ONLY_COMMON_ITEMS

    def _chart(self, table: pa.Table) -> Chart:
        if not self.by:
            named = table.append_column("aggregate", pa.array([self._label]))
            return Chart(named, "bar", "aggregate", ("value",))
        x = "layer" if "layer" in self.by else self.by[0]
        series = tuple(name for name in self.by if name != x)
        kind: Kind = "line" if x == "layer" or is_numeric(table[x].type) else "bar"
        return Chart(table, kind, x, ("value",), series, y_label=self._label)


def _table(source: Source, scope: Scope) -> pa.Table:
    if not isinstance(source, File):
        return table_of(source, scope)
    from bertql.engine.sql.arrow import quote
    from bertql.engine.sql.connection import translating

    if source.encoding:
        hint = "Save it as UTF-8, or read it in SQL: BOOTSTRAP (FROM read_csv('file', encoding = 'latin-1'))"
        raise BertqlError("BOOTSTRAP reads a file as SQL does, and takes no ENCODING", hint, source.span)
    files_of(source)  # for the usual message if there is no such file
    with pointing_at(source.span), translating():
        return scope.session.sql.table(f"FROM {quote(source.path)}")
