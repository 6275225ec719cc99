"""Runs a verb for every model, layer, shift and metric that its query lists, and stacks the results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import pyarrow as pa

from bertql.analyses.base import Analysis, stacked
from bertql.analyses.cluster import Cluster
from bertql.analyses.confusions import Confusions
from bertql.analyses.correlate import Correlate
from bertql.analyses.detect import detect
from bertql.analyses.match import Match
from bertql.analyses.nearest import Nearest
from bertql.analyses.offset_similarity import similarity
from bertql.analyses.probe import Probe
from bertql.analyses.project import Project
from bertql.analyses.retrieve import Retrieve
from bertql.analyses.vectors import Vectors
from bertql.api.result import Result
from bertql.common.errors import BertqlError
from bertql.engine.comparable import common_layers, model_label
from bertql.engine.scope import Scope
from bertql.engine.sets import StoredSet
from bertql.engine.shifts import Shift, bind_shift
from bertql.engine.space import Space
from bertql.language.syntax import Command
from bertql.render.schema import ResultSchema

MAX_CELLS = 5000
ANALYSES: dict[str, Callable[[Command, Scope], Analysis]] = {
    "nearest": Nearest,
    "retrieve": Retrieve,
    "detect": detect,
    "match": Match,
    "similarity": similarity,
    "project": Project,
    "confusions": Confusions,
    "probe": Probe,
    "correlate": Correlate,
    "cluster": Cluster,
    "vectors": Vectors,
}


@dataclass(frozen=True)
class Cell:
    analysis: Analysis
    model: str
    space: Space


def plan(command: Command, scope: Scope) -> list[Cell]:
    """Bind everything, under every model, before any work is done."""
    scope = replace(scope, seed=command.value("seed", 0))
    clauses = command.clauses
    models = [scope.named_model(name) for name in command.arguments("model")] or [scope.model]
    metrics = list(dict.fromkeys(name.value for name in command.arguments("metric"))) or ["cosine"]
    written_shifts = {shift.text: shift for shift in command.arguments("shift")}.values()
    cells: list[Cell] = []
    for model in dict.fromkeys(models):
        analysis = ANALYSES[command.verb](command, scope.under(model))
        leaves = [leaf for found in analysis.sets for leaf in found.leaves]
        label = model_label(leaves, clauses.get("model"), scope)
        shifts = [bind_shift(shift, analysis.sets, scope.under(model)) for shift in written_shifts] or [Shift()]
        inputs = leaves + [leaf for shift in shifts for found in shift.inputs for leaf in found.leaves]
        any_width = all(shift.bridges_widths for shift in shifts)
        layers = common_layers(inputs, clauses.get("layer"), analysis.summary is not None, scope, any_width)
        for leaf in inputs:
            leaf.expect(layers)
        if (len(cells) + len(layers) * len(shifts) * len(metrics)) * analysis.combinations > MAX_CELLS:
            raise BertqlError(f"a sweep has at most {MAX_CELLS:,} combinations", "Split it into several queries.")
        analysis.expect([Space(*combination) for combination in product(layers, shifts, metrics)])
        cells += [Cell(analysis, label, space) for space in analysis.spaces]
    return cells


def run(cells: Sequence[Cell], scope: Scope) -> Result:
    for bound in dict.fromkeys(cell.analysis for cell in cells):
        bound.load()
    analysis = cells[0].analysis
    items: list[pa.Table] = []
    summaries: list[pa.Table] = []
    layers_are_text = any(len(cell.space.layer.members) > 1 for cell in cells)
    work = sum(cell.analysis.work(cell.space) for cell in cells)
    with scope.session.reporter.task(analysis.command.verb.upper(), work, worth_showing=work > 1) as advance:
        for cell in cells:
            rows = cell.analysis.worked_items(cell.space, advance)
            if cell.analysis.summary is not None:
                summary = scope.session.engine.table(cell.analysis.summary, items=rows)
                summaries.append(_with_sweep(summary, cell, layers_are_text))
            if analysis.detail or analysis.summary is None:
                items.append(_with_sweep(rows, cell, layers_are_text))
    table = stacked(items or summaries)
    charted = table if analysis.charts_detail or not summaries else stacked(summaries)
    table = table.select([name for name in table.column_names if not name.startswith("_")])
    score = None if analysis.detail else analysis.score
    schema = ResultSchema(analysis.sweeps, analysis.groups, higher_is_better=(score,) if score else (), headline=score)
    return Result(schema.attached_to(table), _notes(cells), lambda: analysis.chart(charted))


def _with_sweep(table: pa.Table, cell: Cell, layers_are_text: bool) -> pa.Table:
    space = cell.space
    layer = str(space.layer.label) if layers_are_text else space.layer.label
    values = {"model": cell.model, "layer": layer, "shift": space.shift.label, "metric": space.metric}
    for index, name in enumerate(cell.analysis.sweeps):
        table = table.add_column(index, name, pa.repeat(values[name], len(table)))
    return table


def _notes(cells: Sequence[Cell]) -> tuple[str, ...]:
    leaves = {leaf for cell in cells for found in cell.analysis.sets for leaf in found.leaves}
    homes = [leaf.home for leaf in leaves if isinstance(leaf, StoredSet) and leaf.is_tokens]
    notes = {
        f"{h.name}.tokens keeps {h.counts['tokens']:,} of the corpus's {h.counts['corpus_tokens']:,} tokens"
        for h in homes
    }
    return tuple(dict.fromkeys([*sorted(notes), *(note for cell in cells for note in cell.analysis.notes)]))
