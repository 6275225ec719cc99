"""A statement's plan: the plans of its subqueries, its own step, and the delivery of its result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at
from bertql.engine.delivery import Delivery
from bertql.engine.scope import Scope
from bertql.engine.steps import BATCH_ROWS, Line, Output, Step
from bertql.language.statements import Query, Statement
from bertql.render.schema import ResultSchema


@dataclass(frozen=True, eq=False)
class Plan:
    statement: Statement
    scope: Scope

    @classmethod
    def resolve(cls, statement: Statement, scope: Scope) -> Self:
        children = {
            inner.key_of(query): cls.resolve(query, inner)
            for inner in (statement.subquery_scopes(scope) if statement.subqueries else ())
            for query in statement.subqueries
        }
        return cls(statement, replace(scope, subqueries=children))

    @cached_property
    def reads_vectors(self) -> bool:
        return self.statement.reads_vectors or self.scope.waits_on_vectors

    @property
    def is_deferred(self) -> bool:
        """Whether its step can be prepared only once a subquery has read vectors."""
        return self.statement.prepares_from_rows and self.scope.waits_on_vectors

    def prepare(self) -> None:
        _ = self._delivery
        for child in self.scope.subqueries.values():
            child.prepare()
        if not self.is_deferred:
            _ = self._step

    def describe(self) -> Iterator[Line]:
        for child in self.scope.subqueries.values():
            yield from child.describe()
        if self.is_deferred:
            yield Line("deferred", f"{self.statement.keyword} is planned when the rows of that query are known")
        else:
            with pointing_at(self.statement.span):
                yield from self._step.describe()
        if self._delivery:
            yield from self._delivery.describe()

    def run(self) -> Output | None:
        with pointing_at(self.statement.span):
            output = self._step.run()
        if output is not None and ResultSchema.declared_by(output.table.schema) is None:
            output = replace(output, table=ResultSchema.of(output.table).attached_to(output.table))
        return self._delivery.deliver(output) if self._delivery else output

    @cached_property
    def output(self) -> Output:
        """As a subquery, it runs once, when its rows are first needed."""
        if (output := self.run()) is None:
            raise BertqlError("this gives no table", "Put a query here, such as SELECT.", self.statement.span)
        return output

    def batches(self) -> Iterator[pa.RecordBatch]:
        return self._step.batches() or iter(self.output.table.to_batches(BATCH_ROWS))

    @cached_property
    def _step(self) -> Step:
        with pointing_at(self.statement.span):
            return self.statement.prepare(self.scope)

    @cached_property
    def _delivery(self) -> Delivery | None:
        return Delivery(self.statement, self.scope) if isinstance(self.statement, Query) else None
