"""INTO and PLOT."""

import re
from pathlib import Path

from bertql.api.result import Outcome, Result
from bertql.common.errors import BertqlError, Span, pointing_at
from bertql.engine.scope import Scope
from bertql.engine.sources import table_of
from bertql.engine.sql.bound import table_kind
from bertql.language.syntax import Command, File, Value
from bertql.render.figures.chart import Chart, chart_of, check_image_path

LONGEST_NAME = 60


def is_needed(command: Command, scope: Scope) -> bool:
    """Check where the result will go, before any work. False if CREATE TABLE IF NOT EXISTS finds the table there."""
    if (plot := command.clauses.get("plot")) and plot.arguments[0]:
        check_image_path(plot.arguments[0].value, plot.span)
    if (into := command.clauses.get("into")) is None:
        return True
    target = into.arguments[0]
    with pointing_at(into.span):
        if isinstance(target, File):
            from bertql.render.files.export import check_target

            if target.encoding is not None:
                raise BertqlError("results are always written as UTF-8", "Leave ENCODING out.")
            check_target(target.path)
            scope.session.store.guard(Path(target.path))
            return True
        check_name(target)
        scope.session.store.require_writable()
        if table_kind(target.value, scope) not in (None, "stored"):
            raise BertqlError(
                f"{target.value} is a temporary table, which would hide the result", "Choose another name."
            )
    return not (command.value("create") and target.value in scope.session.store.results())


def deliver(command: Command, result: Result, scope: Scope) -> Outcome:
    """The table is kept before the figure is drawn, so a figure that fails loses nothing."""
    shown = "create" not in command.clauses
    if into := command.clauses.get("into"):
        from bertql.render.files.export import export

        target = into.arguments[0]
        with pointing_at(into.span):
            if isinstance(target, File):
                export(result.table, target.path)
                scope.session.reporter.say(f"wrote {target.path}")
                shown = False
            else:
                export(result.table, str(scope.session.store.new_result_path(target.value)))
    if plot := command.clauses.get("plot"):
        with pointing_at(plot.span):
            return Outcome(
                drawing=_drawn(result.chart(), plot.arguments[0] and plot.arguments[0].value, scope), shown=shown
            )
    return Outcome(shown=shown)


def plot_table(command: Command, scope: Scope) -> Outcome:
    return Outcome(drawing=_drawn(*bind_plot(command, scope), scope))


def bind_plot(command: Command, scope: Scope) -> tuple[Chart, str | None]:
    source, ys, (x, *series) = command.operands
    path = None
    if into := command.clauses.get("into"):
        if not isinstance(into.arguments[0], File):
            raise BertqlError("a figure goes into a file", 'Write, say, INTO "figure.png".', into.span)
        path = into.arguments[0].path
        check_image_path(path, into.span)
    table = table_of(source, scope)
    with pointing_at(Span(ys[0].span.start, [x, *series][-1].span.end)):
        return chart_of(table, [y.value for y in ys], x.value, [s.value for s in series], command.value("kind")), path


def check_name(name: Value) -> None:
    if (
        name.value == "_"
        or name.value.startswith("bertql_")
        or not re.fullmatch(rf"[^\W\d]\w{{0,{LONGEST_NAME - 1}}}", name.value)
    ):
        hint = f"A name is up to {LONGEST_NAME} letters, digits and underscores. _ and bertql_… are taken."
        raise BertqlError(f"{name.value[:LONGEST_NAME]} cannot be used as a name", hint, name.span)


def _drawn(chart: Chart, path: str | None, scope: Scope) -> Chart | None:
    """Saves the chart, or hands it back for the interface to show."""
    if path is None:
        return chart
    from bertql.render.figures.image import save

    save(chart, Path(path))
    scope.session.reporter.say(f"drew {path}")
    return None
