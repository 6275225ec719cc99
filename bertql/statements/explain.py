"""EXPLAIN: the plan of a statement, which is bound and counted but not run."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from bertql.analyses import sweep
from bertql.api.result import Result
from bertql.common.text import byte_size
from bertql.engine.scope import Scope
from bertql.engine.sets import EncodedSet, StoredSet
from bertql.engine.sql.bound import BoundSql
from bertql.language.syntax import Command, File
from bertql.statements.outputs import bind_plot, is_needed

Steps = Iterator[tuple[str, str]]
_BUILDS = ("ingest", "isolate", "corrupt")


class _NeedsResult(Exception):
    """The plan depends on the rows of a nested query that reads vectors."""

    def __init__(self, query: Command) -> None:
        self.query = query


def explain(command: Command, scope: Scope) -> Result:
    def without_vectors(query: Command, inner: Scope) -> pa.Table:
        if query.verb in sweep.ANALYSES:
            raise _NeedsResult(query)
        return scope.run_query(query, inner)

    steps, details = zip(*_steps(command, replace(scope, run_query=without_vectors)), strict=True)
    return Result(pa.table({"step": steps, "detail": details}))


def _steps(command: Command, scope: Scope) -> Steps:
    try:
        if command.verb == "plot_table":
            bind_plot(command, scope)
        elif not is_needed(command, scope):
            yield "create", "nothing to do: the table exists"
            return
        if command.verb == "drop_collection" and "if_exists" not in command.clauses:
            scope.collection(command.operands[0])
        if command.verb in sweep.ANALYSES:
            yield from _query_steps(command, scope)
        elif command.verb in _BUILDS:
            yield from _build_steps(command, scope)
        elif command.verb == "import_vectors":
            from bertql.statements.importing import import_steps

            yield from import_steps(command, scope)
        elif command.verb == "index":
            from bertql.statements.indexing import index_steps

            yield from index_steps(command, scope)
        elif command.verb == "sql":
            yield from _sql_steps(command, scope)
        else:
            for operand in command.operands:
                yield from _steps(operand, scope) if isinstance(operand, Command) else ()
            yield command.verb.partition("_")[0], "reads no vectors and loads no model"
    except _NeedsResult as needed:
        yield from _steps(needed.query, scope)
        yield command.verb, "planned when the rows of that query are known"
    if into := command.clauses.get("into"):
        target = into.arguments[0]
        yield "write", f"the file {target.path}" if isinstance(target, File) else f"the stored result {target.value}"
    if plot := command.clauses.get("plot"):
        yield "plot", plot.arguments[0].value if plot.arguments[0] else "in the terminal"


def _query_steps(command: Command, scope: Scope) -> Steps:
    for analysis, group in groupby(sweep.plan(command, scope), key=lambda cell: cell.analysis):
        cells = list(group)
        spaces = [cell.space for cell in cells]
        values: dict[str, list[object]] = {
            "model": [cells[0].model],
            "layer": [space.layer.label for space in spaces],
            "shift": [space.shift.label for space in spaces],
            "metric": [space.metric for space in spaces],
        }
        lists = (f"{name} {', '.join(map(str, dict.fromkeys(values[name])))}" for name in analysis.sweeps)
        yield "sweep", f"{len(cells)} {'cell' if len(cells) == 1 else 'cells'}: {'; '.join(lists)}"
        for leaf in (leaf for found in analysis.sets for leaf in found.leaves):
            if isinstance(leaf, StoredSet):
                rows = f"{len(leaf):,} of {leaf.home.counts[leaf.part]:,} rows"
                memory = byte_size(4 * len(leaf) * leaf.model.width)
                yield "read", f"{leaf.home.name}.{leaf.part}: {rows}, {memory} a layer in memory"
            elif isinstance(leaf, EncodedSet):
                yield "encode", f'"{leaf.label}" with {scope.label(leaf.model.name)}, which is loaded for it'
        for description in dict.fromkeys(analysis.describe(space) for space in spaces):
            yield "search" if "metric" in analysis.sweeps else "compute", description
        if analysis.summary and not analysis.detail:
            yield "sql", " ".join(analysis.summary.split())


def _sql_steps(command: Command, scope: Scope) -> Steps:
    sql = command.operands[0]
    searches = [query for _, query in sql.nested if query.verb in sweep.ANALYSES]
    for query in searches:
        yield from _steps(query, scope)
    yield "sql", " ".join(sql.text.split())
    plan = None if searches else BoundSql(sql, scope).table(prefix="EXPLAIN ")
    for text in plan[-1].to_pylist() if plan is not None else ():
        yield from (("duckdb", line) for line in text.splitlines())


def _build_steps(command: Command, scope: Scope) -> Steps:
    from bertql.build.estimate import estimate
    from bertql.statements.builds import builder_for

    builder = builder_for(command, scope)
    with tempfile.TemporaryDirectory(prefix="bertql-") as folder:
        if builder.already_built(builder.save_shards(Path(folder))):
            yield "build", "nothing to do: it is already built from these inputs"
            return
        survey = builder.survey(Path(folder))
        cost = estimate(builder, survey, Path(folder), scope.session.device)
    yield "read", f"{survey.counts['contexts']:,} contexts with {survey.counts['corpus_tokens']:,} tokens"
    yield "encode", f"about {cost.pieces:,} pieces with {scope.label(scope.model)}, on {cost.device}"
    layers = len(builder.build.options.layers)
    yield "write", f"{len(survey.census.vocabulary):,} words and {survey.kept_tokens:,} tokens, in {layers} layers"
    yield "disk", f"{byte_size(cost.disk_bytes)}, and {byte_size(cost.sums_bytes)} for the checkpoint meanwhile"
    yield "memory", f"{byte_size(cost.sums_bytes)} for the running sums, beside the model"
    yield "time", f"about {cost.seconds / 60:,.0f} min" if cost.seconds > 90 else f"about {max(1, cost.seconds):.0f} s"
