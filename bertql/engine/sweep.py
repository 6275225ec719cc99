"""Runs an analysis for every model, seed, layer, shift and metric that its query lists, and stacks the results."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, product
from typing import Any

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.models import ModelName
from bertql.common.progress import Advance
from bertql.common.text import counted
from bertql.engine.analysis import Analysis, Items, Task, stacked
from bertql.engine.kinds import WORDS
from bertql.engine.layers import Layer
from bertql.engine.metrics import metric_named
from bertql.engine.scope import Scope
from bertql.engine.sets import BLOCK_ROWS, Leaf, VectorSet, leaves_of
from bertql.engine.shifts import Shift
from bertql.engine.space import Space
from bertql.engine.steps import Line, Output, Step
from bertql.engine.stored import StoredSet
from bertql.engine.uncertainty import Uncertainty
from bertql.engine.versus import Baseline, with_baseline
from bertql.language.statements import Query, ShiftNode
from bertql.language.syntax import Clause, Flag, Layers, Names, Ranges, Value, distinct_values, value_of
from bertql.render.schema import ResultSchema

MAX_CELLS = 5000
_TWO_SPACES = (
    "cosines between two models mean nothing unless one was fine-tuned from the other. "
    "COMPARE … USING cka compares any two, and SHIFT procrustes(pairs) maps one onto the other"
)


@dataclass(frozen=True, kw_only=True)
class SweepQuery(Query):
    """The grammar says which of these clauses a verb takes."""

    reads_vectors = True

    model: Clause[Names] | None = None
    layer: Clause[Layers] | None = None
    shift: Clause[tuple[ShiftNode, ...]] | None = None
    metric: Clause[Names] | None = None
    seed: Clause[Ranges] | None = None
    detail: Flag | None = None
    confidence: Clause[float | None] | None = None
    versus: Clause[Clause[object]] | None = None  # the inner clause is named after the axis
    unit: Clause[str] | None = None

    @abstractmethod
    def bind(self, scope: Scope) -> Analysis: ...

    @property
    def baseline(self) -> Baseline | None:
        return Baseline(self.versus.value) if self.versus else None

    @property
    def rows_clause(self) -> Flag | None:
        """The clause that asks for a score's rows in place of its summary."""
        return self.detail

    def models(self, scope: Scope) -> dict[ModelName, bool]:
        """Each with whether it is the baseline."""
        named = scope.models.named
        listed = [named(name) for name in value_of(self.model, ())] or [scope.model]
        return with_baseline("model", listed, self.baseline, lambda own: named(Value(own.value, span=own.span)))

    def subquery_scopes(self, scope: Scope) -> Sequence[Scope]:
        return [scope.under(model) for model in self.models(scope)]

    def prepare(self, scope: Scope) -> Step:
        return Sweep(self, scope)


@dataclass(frozen=True)
class Cell:
    analysis: Analysis
    task: Task
    coordinates: Mapping[str, int | str]  # its value on each axis
    seed: int
    is_baseline: bool


class Sweep(Step):
    """Everything is bound, under every model, before any work is done."""

    def __init__(self, query: SweepQuery, scope: Scope) -> None:
        self.baseline = baseline = query.baseline
        self.query, self.scope = baseline.listed_in(query) if baseline else query, scope
        self.uncertainty = _uncertainty(query)
        self.cells: deque[Cell] = deque()
        self.notes: list[str] = []
        self._read_by_shifts: dict[Analysis, list[VectorSet]] = {}
        models, seeds = query.models(scope), with_baseline("seed", _seeds(query.seed), baseline, lambda own: own.value)
        self._shows_seed = len(seeds) > 1 or not all(numbers.is_single for numbers in value_of(query.seed, ()))
        for model, seed in product(models, seeds):
            self._add_cells(replace(scope.under(model), seed=seed), models[model] or seeds[seed])
        if baseline and all(cell.is_baseline for cell in self.cells):
            raise baseline.alone()
        if any(isinstance(cell.coordinates.get("layer"), str) for cell in self.cells):  # one column has one type
            as_text = (
                replace(cell, coordinates={**cell.coordinates, "layer": str(cell.coordinates["layer"])})
                for cell in self.cells
            )
            self.cells = deque(as_text)

    def describe(self) -> Iterator[Line]:
        for analysis, group in groupby(self.cells, key=lambda cell: cell.analysis):
            cells = list(group)
            values = {
                axis: dict.fromkeys(str(cell.coordinates[axis]) for cell in cells) for axis in cells[0].coordinates
            }
            lists = "; ".join(f"{axis} {', '.join(values[axis])}" for axis in values)
            yield Line("sweep", f"{counted(len(cells), 'cell')}: {lists}")
            read = [leaf.describe() for leaf in leaves_of(analysis.sets)]
            for_shifts = dict.fromkeys(leaf.describe() for leaf in leaves_of(self._read_by_shifts[analysis]))
            yield from (*read, *(line for line in for_shifts if line not in read))
            for description in dict.fromkeys(cell.task.description for cell in cells):
                yield Line("search" if "metric" in analysis.axes else "compute", description)
            if analysis.score and not self.query.rows_clause:
                yield Line("sql", " ".join(analysis.score.summary.split()))
        if self.uncertainty and (score := self.cells[0].analysis.score):
            yield from self.uncertainty.describe(score)

    def run(self) -> Output:
        analysis, axes = self.cells[0].analysis, tuple(self.cells[0].coordinates)
        for bound in dict.fromkeys(cell.analysis for cell in self.cells):
            bound.load()
        rows: list[pa.Table] = []
        summaries: list[pa.Table] = []
        if self.uncertainty:
            self.uncertainty.expect([cell.coordinates for cell in self.cells])
        work = sum(cell.task.work for cell in self.cells)
        with self.scope.session.reporter.task(self.query.keyword, work, worth_showing=work > 1) as advance:
            while self.cells:  # a cell that is done frees what it held
                cell = self.cells.popleft()
                items = self._computed(cell, advance)
                if cell.analysis.score:
                    summaries.append(_with_axes(self._summary(cell, items), cell))
                if self.query.rows_clause or not cell.analysis.score:
                    rows.append(_with_axes(items.table, cell))
        unit_columns = analysis.unit_columns if analysis.score else ()
        of_rows = (stacked(rows), replace(analysis.schema, axes=axes, unit_columns=unit_columns)) if rows else None
        of_summaries = (stacked(summaries), replace(analysis.score.schema, axes=axes)) if analysis.score else None
        if self.uncertainty and of_summaries:
            of_summaries = self.uncertainty.added_to(*of_summaries)
            self.notes += self.uncertainty.notes(of_summaries[1])
        shown, charted = (
            of_rows or of_summaries,
            (of_rows if analysis.charts_detail else None) or of_summaries or of_rows,
        )
        assert shown and charted
        notes = tuple(dict.fromkeys(self.notes))
        return Output(_without_hidden(*shown), notes, lambda: analysis.chart(_with_hidden(*charted)))

    def _add_cells(self, scope: Scope, is_baseline: bool) -> None:
        query, baseline, analysis = self.query, self.baseline, self.query.bind(scope)
        self._check_uncertainty(analysis)
        names_models = baseline.clause if baseline and baseline.column == "model" else None
        model = analysis.model_label(query.model or names_models, scope)
        shifts = _shifts(query, analysis, scope)
        names = with_baseline("metric", distinct_values(query.metric) or ["cosine"], baseline, lambda own: own.value)
        metrics = [metric_named(name) for name in names]
        inputs = leaves_of([*analysis.sets, *(other for shift in shifts for other in shift.inputs)])
        self._read_by_shifts[analysis] = [other for shift in shifts if shift.reads_inputs for other in shift.inputs]
        layers = self._layers(analysis, inputs, all(shift.bridges_widths for shift in shifts), scope)
        for leaf in inputs:
            leaf.expect(list(layers))
        if (len(self.cells) + len(layers) * len(shifts) * len(metrics)) * analysis.combinations > MAX_CELLS:
            raise _too_many()
        spaces = [Space(*combination) for combination in product(layers, shifts, metrics)]
        axes = (*analysis.axes, "seed") if self._shows_seed else analysis.axes
        for space, task in zip(spaces, analysis.tasks(spaces), strict=True):
            values = {
                "model": model,
                "layer": space.layer.label,
                "shift": space.shift.label,
                "metric": space.metric.name,
                "seed": scope.seed,
            }
            is_own = is_baseline or layers[space.layer] or shifts[space.shift] or names[space.metric.name]
            self.cells.append(Cell(analysis, task, {axis: values[axis] for axis in axes}, scope.seed, is_own))
        self.notes += [*_notes_on_sets(analysis, list(shifts)), *analysis.notes]

    def _layers(self, analysis: Analysis, inputs: Sequence[Leaf], any_width: bool, scope: Scope) -> dict[Layer, bool]:
        def one_layer(clause: Clause[Any]) -> Layer:
            layer, *others = analysis.layers(replace(clause, value=(clause.value,)), inputs, any_width, scope)
            if others:
                raise BertqlError(
                    "the baseline is one layer", "Write VERSUS LAYER 8, or LAYER mean(5..8).", clause.span
                )
            return layer

        listed = analysis.layers(self.query.layer, inputs, any_width, scope)
        return with_baseline("layer", listed, self.baseline, one_layer)

    def _check_uncertainty(self, analysis: Analysis) -> None:
        if self.uncertainty is None:
            return
        if analysis.score is None:
            message = f"this form of {self.query.keyword} gives rows and no score, so nothing has an interval"
            hint = "Put it inside BOOTSTRAP (…) USING (avg(column)) for an interval of its rows."
            raise BertqlError(message, hint, self.uncertainty.span)
        if self.baseline:
            self.baseline.require_in(analysis, self.query)
        self.uncertainty.check(analysis.score)

    def _summary(self, cell: Cell, items: Items) -> pa.Table:
        score = cell.analysis.score
        assert score
        summary = self.scope.session.sql.table(score.summary, items=items.table)
        if self.uncertainty:
            assert items.samples
            self.uncertainty.add(summary, items.samples(), score, cell.coordinates, cell.seed, cell.is_baseline)
        return summary

    def _computed(self, cell: Cell, advance: Advance) -> Items:
        done = 0

        def advancing(amount: int) -> None:
            nonlocal done
            done += amount
            advance(amount)

        items = cell.task.compute(advancing)
        advance(cell.task.work - done)
        written = [f"{axis} {value}" for axis, value in cell.coordinates.items() if getattr(self.query, axis)]
        self.notes += [f"{', '.join(written)}: {note}" if written else note for note in items.notes]
        return items


def _uncertainty(query: SweepQuery) -> Uncertainty | None:
    if (clause := query.confidence or query.versus) is None:
        if query.unit:
            raise BertqlError("UNIT says what an interval resamples", "Add CONFIDENCE or VERSUS.", query.unit.span)
        return None
    if rows := query.rows_clause:
        message = f"{clause.name.upper()} is about the score, and {rows.name.upper()} gives the rows behind it"
        hint = "Leave one out. For an interval over such rows, write BOOTSTRAP (query) USING (avg(column)) BY layer."
        raise BertqlError(message, hint, clause.span)
    return Uncertainty(query.confidence, query.baseline, query.unit, clause.span)


def _seeds(clause: Clause[Ranges] | None) -> list[int]:
    seeds: dict[int, None] = {}
    for numbers in value_of(clause, ()):
        if not 0 <= numbers.first <= numbers.last:
            raise BertqlError("seeds run from low to high, from 0", "Write, say, SEED 0..4.", numbers.span)
        if len(seeds) + numbers.last - numbers.first >= MAX_CELLS:
            raise _too_many()
        seeds |= dict.fromkeys(range(numbers.first, numbers.last + 1))
    return list(seeds) or [0]


def _shifts(query: SweepQuery, analysis: Analysis, scope: Scope) -> dict[Shift, bool]:
    """Each with whether it is the baseline."""
    nodes = {node.label: node for node in value_of(query.shift, ())}
    labels = with_baseline(
        "shift", list(nodes) or ["none"], query.baseline, lambda own: nodes.setdefault(own.value.label, own.value).label
    )
    return {
        nodes[label].bind(analysis.sets, scope) if label in nodes else Shift(): is_own
        for label, is_own in labels.items()
    }


def _too_many() -> BertqlError:
    return BertqlError(f"a sweep has at most {MAX_CELLS:,} combinations", "Split it into several queries.")


def _notes_on_sets(analysis: Analysis, shifts: Sequence[Shift]) -> Iterator[str]:
    leaves = leaves_of(analysis.sets)
    for leaf in leaves:
        if isinstance(leaf, StoredSet) and leaf.kind is not WORDS:
            counts, kind = leaf.collection.counts, leaf.kind.name
            kept, total = counts[leaf.kind.table], counts.get(f"corpus_{kind}", counts[kind])
            if kept < total:
                yield f"{leaf.collection.name}.{kind} keeps {kept:,} of the corpus's {total:,} {kind}"
    is_joined = all(shift.joins_spaces for shift in shifts)
    if analysis.shares_one_space and not is_joined and len({leaf.model for leaf in leaves if leaf.model}) > 1:
        yield _TWO_SPACES


def _with_axes(table: pa.Table, cell: Cell) -> pa.Table:
    axes = [_constant_column(value, len(table)) for value in cell.coordinates.values()]
    return pa.Table.from_arrays([*axes, *table.columns], [*cell.coordinates, *table.column_names])


@lru_cache(64)  # quick queries in a loop have the same axes and length
def _constant_column(value: int | str, rows: int) -> pa.ChunkedArray:
    """The rows of a long table share one short array."""
    block = pa.repeat(value, min(rows, BLOCK_ROWS))
    return pa.chunked_array([block[: rows - start] for start in range(0, rows, BLOCK_ROWS)], block.type)


def _without_hidden(table: pa.Table, schema: ResultSchema) -> pa.Table:
    hidden = [name for name in table.column_names if name.startswith("_")]
    return schema.attached_to(table.drop_columns(hidden) if hidden else table)


def _with_hidden(table: pa.Table, schema: ResultSchema) -> pa.Table:
    return schema.attached_to(table.rename_columns([name.removeprefix("_") for name in table.column_names]))
