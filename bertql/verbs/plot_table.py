"""PLOT table y BY x"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bertql.common.errors import BertqlError, Span, pointing_at
from bertql.engine.delivery import drawn
from bertql.engine.scope import Scope
from bertql.engine.sources import table_of
from bertql.engine.steps import Command, Line, Output, Step
from bertql.language.statements import Help, Query, Statement
from bertql.language.syntax import Clause, Data, File, Names, Reference, value_of
from bertql.render.figures.chart import Kind, chart_of, check_image_path


@dataclass(frozen=True)
class PlotTable(Statement):
    source: Data | Reference | Query
    ys: Names
    by: Names
    kind: Clause[Kind] | None = None
    into: Clause[str | File] | None = None
    title: Clause[str] | None = None

    help = Help(
        "draw a query's own figure, or any table. _ is the last result.",
        'query PLOT ["file"] [TITLE "text"]\n'
        "PLOT table y [, y …] BY x [, series …]\n"
        '  [AS line | bar | violin | scatter | heatmap] [TITLE "text"]\n'
        '  [INTO "file"]   png, svg, pdf or html',
        "PLOT (RETRIEVE no FROM en USING dictionary) p_at_1, p_at_10 BY layer;",
    )

    def subquery_scopes(self, scope: Scope) -> Sequence[Scope]:
        """The file is checked here, before the query runs."""
        self._path()
        return [scope]

    def prepare(self, scope: Scope) -> Step:
        path, table = self._path(), table_of(self.source, scope)
        x, *series = (name.value for name in self.by)
        with pointing_at(Span(self.ys[0].span.start, self.by[-1].span.end)):
            chart = chart_of(table, [y.value for y in self.ys], x, series, value_of(self.kind, None))
        chart = replace(chart, title=value_of(self.title, None))

        def draw() -> Output:
            return Output(
                table, make_chart=lambda: chart, drawing=drawn(chart, path, scope), shown=False, is_last_result=False
            )

        return Command(Line("plot", path or "in the terminal"), draw)

    def _path(self) -> str | None:
        if self.into is None:
            return None
        if not isinstance(self.into.value, File):
            raise BertqlError("a figure goes into a file", 'Write, say, INTO "figure.png".', self.into.span)
        check_image_path(self.into.value.path, self.into.span)
        return self.into.value.path
