"""Runs an analysis for every model, seed, layer, shift and metric that its query lists, and stacks the results."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.common.text import counted
from bertql.engine.analysis import Analysis, Items, Task, stacked
from bertql.engine.kinds import WORDS
from bertql.engine.metrics import metric_named
from bertql.engine.scope import Scope
from bertql.engine.sets import leaves_of
from bertql.engine.shifts import Shift
from bertql.engine.space import Space
from bertql.engine.steps import Line, Output, Step
from bertql.engine.stored import StoredSet
from bertql.language.statements import Query, ShiftNode
from bertql.language.syntax import Clause, Flag, Layers, Names, Ranges, distinct_values, value_of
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

    def subquery_scopes(self, scope: Scope) -> Sequence[Scope]:
        models = dict.fromkeys(scope.models.named(name) for name in value_of(self.model, ()))
        return [scope.under(model) for model in models] or [scope]

    def prepare(self, scope: Scope) -> Step:
        return Sweep(self, scope)


@dataclass(frozen=True)
class Cell:
    analysis: Analysis
    task: Task
    coordinates: Mapping[str, int | str]  # its value on each axis


class Sweep(Step):
    """Everything is bound, under every model, before any work is done."""

    def __init__(self, query: SweepQuery, scope: Scope) -> None:
        self.query, self.scope = query, scope
        self.cells: deque[Cell] = deque()
        self.notes: list[str] = []
        seeds = _seeds(query.seed)
        for model_scope in query.subquery_scopes(scope):
            for seed in seeds:
                self._add_cells(replace(model_scope, seed=seed))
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
            yield from (leaf.describe() for leaf in leaves_of(analysis.sets))
            for description in dict.fromkeys(cell.task.description for cell in cells):
                yield Line("search" if "metric" in analysis.axes else "compute", description)
            if analysis.score and not self.query.detail:
                yield Line("sql", " ".join(analysis.score.summary.split()))

    def run(self) -> Output:
        analysis, axes = self.cells[0].analysis, tuple(self.cells[0].coordinates)
        for bound in dict.fromkeys(cell.analysis for cell in self.cells):
            bound.load()
        rows: list[pa.Table] = []
        summaries: list[pa.Table] = []
        work = sum(cell.task.work for cell in self.cells)
        with self.scope.session.reporter.task(self.query.keyword, work, worth_showing=work > 1) as advance:
            while self.cells:  # a cell that is done frees what it held
                cell = self.cells.popleft()
                items = self._computed(cell, advance)
                if score := cell.analysis.score:
                    summaries.append(_with_axes(self.scope.session.sql.table(score.summary, items=items.table), cell))
                if self.query.detail or not score:
                    rows.append(_with_axes(items.table, cell))
        of_rows = (stacked(rows), replace(analysis.schema, axes=axes)) if rows else None
        of_summaries = (stacked(summaries), replace(analysis.score.schema, axes=axes)) if analysis.score else None
        shown, charted = (
            of_rows or of_summaries,
            (of_rows if analysis.charts_detail else None) or of_summaries or of_rows,
        )
        assert shown and charted
        notes = tuple(dict.fromkeys(self.notes))
        return Output(_without_hidden(*shown), notes, lambda: analysis.chart(_with_hidden(*charted)))

    def _add_cells(self, scope: Scope) -> None:
        query, analysis = self.query, self.query.bind(scope)
        model = analysis.model_label(query.model, scope)
        written = {node.label: node for node in value_of(query.shift, ())}.values()
        shifts = [node.bind(analysis.sets, scope) for node in written] or [Shift()]
        metrics = [metric_named(name) for name in distinct_values(query.metric)] or [metric_named()]
        inputs = leaves_of([*analysis.sets, *(other for shift in shifts for other in shift.inputs)])
        layers = analysis.layers(query.layer, inputs, all(shift.bridges_widths for shift in shifts), scope)
        for leaf in inputs:
            leaf.expect(layers)
        if (len(self.cells) + len(layers) * len(shifts) * len(metrics)) * analysis.combinations > MAX_CELLS:
            raise _too_many()
        spaces = [Space(*combination) for combination in product(layers, shifts, metrics)]
        sweeps_seeds = query.seed and not (len(query.seed.value) == 1 and query.seed.value[0].is_single)
        axes = (*analysis.axes, "seed") if sweeps_seeds else analysis.axes
        for space, task in zip(spaces, analysis.tasks(spaces), strict=True):
            values = {
                "model": model,
                "layer": space.layer.label,
                "shift": space.shift.label,
                "metric": space.metric.name,
                "seed": scope.seed,
            }
            self.cells.append(Cell(analysis, task, {axis: values[axis] for axis in axes}))
        self.notes += [*_notes_on_sets(analysis, shifts), *analysis.notes]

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


def _seeds(clause: Clause[Ranges] | None) -> list[int]:
    seeds: dict[int, None] = {}
    for numbers in value_of(clause, ()):
        if not 0 <= numbers.first <= numbers.last:
            raise BertqlError("seeds run from low to high, from 0", "Write, say, SEED 0..4.", numbers.span)
        if len(seeds) + numbers.last - numbers.first >= MAX_CELLS:
            raise _too_many()
        seeds |= dict.fromkeys(range(numbers.first, numbers.last + 1))
    return list(seeds) or [0]


def _too_many() -> BertqlError:
    return BertqlError(f"a sweep has at most {MAX_CELLS:,} combinations", "Split it into several queries.")


def _notes_on_sets(analysis: Analysis, shifts: Sequence[Shift]) -> Iterator[str]:
    leaves = leaves_of(analysis.sets)
    for leaf in leaves:
        if isinstance(leaf, StoredSet) and leaf.kind is not WORDS:
            counts, kind = leaf.collection.counts, leaf.kind.name
            kept, total = counts[leaf.kind.table], counts.get(f"corpus_{kind}", counts[kind])
            if kind == "tokens" or kept < total:
                yield f"{leaf.collection.name}.{kind} keeps {kept:,} of the corpus's {total:,} {kind}"
    is_joined = all(shift.joins_spaces for shift in shifts)
    if analysis.shares_one_space and not is_joined and len({leaf.model for leaf in leaves if leaf.model}) > 1:
        yield _TWO_SPACES


def _with_axes(table: pa.Table, cell: Cell) -> pa.Table:
    for index, (axis, value) in enumerate(cell.coordinates.items()):
        table = table.add_column(index, axis, pa.repeat(value, len(table)))
    return table


def _without_hidden(table: pa.Table, schema: ResultSchema) -> pa.Table:
    return schema.attached_to(table.select([name for name in table.column_names if not name.startswith("_")]))


def _with_hidden(table: pa.Table, schema: ResultSchema) -> pa.Table:
    return schema.attached_to(table.rename_columns([name.removeprefix("_") for name in table.column_names]))
