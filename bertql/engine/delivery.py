"""INTO and PLOT: where a result goes. All that can be refused is refused before the query runs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from bertql.common.errors import BertqlError, Span, pointing_at
from bertql.engine.scope import Scope
from bertql.engine.steps import Line, Output
from bertql.engine.views import table_kind
from bertql.language.statements import Query
from bertql.language.syntax import File
from bertql.render.figures.chart import Chart, check_image_path

LONGEST_NAME = 60


class Delivery:
    def __init__(self, query: Query, scope: Scope) -> None:
        self._query, self._scope = query, scope
        if query.plot and query.plot.value:
            check_image_path(query.plot.value, query.plot.span)
        if query.into:
            with pointing_at(query.into.span):
                self._check_target(query.into.value)

    def describe(self) -> Iterator[Line]:
        if into := self._query.into:
            target = into.value
            yield Line(
                "write", f"the file {target.path}" if isinstance(target, File) else f"the stored result {target}"
            )
        if plot := self._query.plot:
            yield Line("plot", plot.value or "in the terminal")

    def deliver(self, output: Output | None) -> Output | None:
        """The table is kept before the figure is drawn, so a figure that fails loses nothing."""
        into, plot, title = self._query.into, self._query.plot, self._query.title
        if output is None:
            if into:
                raise BertqlError("this statement gives no rows to keep", "Leave INTO out.", into.span)
            return None
        for note in output.notes:
            self._scope.session.reporter.say(note)
        # Without CONFIDENCE, the intervals that were asked for are those of the differences.
        only_compares = getattr(self._query, "versus", None) and not getattr(self._query, "confidence", None)
        if only_compares and (of_scores := output.make_chart):
            output = replace(output, make_chart=lambda: of_scores().of_differences())
        if title and (untitled := output.make_chart):
            output = replace(output, make_chart=lambda: replace(untitled(), title=title.value))
        if into:
            with pointing_at(into.span):
                self._keep(output.table, into.value)
            output = replace(output, shown=not isinstance(into.value, File))
        if plot:
            with pointing_at(plot.span):
                if output.make_chart is None:
                    raise BertqlError("this result has no figure of its own", "Say what to draw with: PLOT _ y BY x")
                output = replace(output, drawing=drawn(output.make_chart(), plot.value, self._scope))
        return output

    def _check_target(self, target: str | File) -> None:
        if not isinstance(target, File):
            check_result_name(target, self._scope)
            return
        from bertql.engine.input_files import require_not_read
        from bertql.render.files.export import check_target

        if target.encoding is not None:
            raise BertqlError("results are always written as UTF-8", "Leave ENCODING out.")
        check_target(target.path, self._query.file_writers)
        self._scope.session.store.guard(Path(target.path))
        require_not_read(target, self._query, self._scope)

    def _keep(self, table: pa.Table, target: str | File) -> None:
        from bertql.render.files.export import export

        if isinstance(target, File):
            export(table, target.path, self._query.file_writers)
            self._scope.session.reporter.say(f"wrote {target.path}")
        else:
            store_result(table, target, self._scope)


def check_name(name: str, span: Span | None = None) -> None:
    """Of a collection or a stored result."""
    if name == "_" or name.startswith("bertql_") or not re.fullmatch(rf"[^\W\d]\w{{0,{LONGEST_NAME - 1}}}", name):
        hint = f"A name is up to {LONGEST_NAME} letters, digits and underscores. _ and bertql_… are taken."
        raise BertqlError(f"{name[:LONGEST_NAME]} cannot be used as a name", hint, span)


def check_result_name(name: str, scope: Scope) -> None:
    check_name(name)
    scope.session.store.require_writable()
    if table_kind(name, scope) not in (None, "stored"):
        raise BertqlError(f"{name} is a temporary table, which would hide the result", "Choose another name.")


def store_result(table: pa.Table, name: str, scope: Scope) -> None:
    from bertql.render.files.parquet import write_parquet

    with scope.session.store.writing_result(name) as draft:
        write_parquet(table, draft)


def drawn(chart: Chart, path: str | None, scope: Scope) -> Chart | None:
    """Saves the chart, or hands it back for the interface to show."""
    if path is None:
        return chart
    from bertql.render.figures.image import save

    save(chart, Path(path))
    scope.session.reporter.say(f"drew {path}")
    return None
