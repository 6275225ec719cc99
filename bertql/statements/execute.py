"""The map of a statement's life: pin a catalog, bind, run, then store or draw the result."""

from dataclasses import replace

import pyarrow as pa

from bertql.api.result import Outcome, Result
from bertql.common.errors import BertqlError, pointing_at
from bertql.common.interrupts import interruptible
from bertql.engine.scope import Scope
from bertql.engine.session import Session
from bertql.language.syntax import Command
from bertql.statements import collections, outputs, queries

_RESTARTS = 4


def execute(command: Command, session: Session, restarts: int = _RESTARTS) -> Outcome:
    """A statement sees one catalog. If it fails because a writer replaced a collection meanwhile, it starts again."""
    catalog = session.store.catalog()
    try:
        return _execute(command, Scope(session, catalog, session.current_model(catalog), _table))
    except BertqlError:
        current = session.store.catalog().collections
        if not restarts or all(collection in current for collection in catalog.collections):
            raise
    return execute(command, session, restarts - 1)


@interruptible()  # inside the restarts, so that Ctrl-C is never taken for a failed read
def _execute(command: Command, scope: Scope) -> Outcome:
    match command.verb:
        case "ingest" | "isolate" | "corrupt":
            from bertql.statements.builds import run_build

            run_build(command, scope)
        case "import_vectors":
            from bertql.statements.importing import run_import

            run_import(command, scope)
        case "index":
            from bertql.statements.indexing import run_index

            run_index(command, scope)
        case "use_model":
            collections.use_model(command, scope)
        case "drop_collection":
            collections.drop_collection(command, scope)
        case "assertion":
            queries.check_assertion(command, scope)
        case "plot_table":
            return outputs.plot_table(command, scope)
        case "explain":
            from bertql.statements.explain import explain

            return _delivered(command, explain(command.operands[0], scope), scope)
        case _ if outputs.is_needed(command, scope):
            return _delivered(command, _reported(command, scope), scope)
    return Outcome()


def _delivered(command: Command, result: Result | None, scope: Scope) -> Outcome:
    if result is None:
        if "into" in command.clauses:
            raise BertqlError("this statement gives no rows to keep", "Leave INTO out.", command.clauses["into"].span)
        return Outcome()
    outcome = outputs.deliver(command, result, scope)
    scope.session.last = result.table
    return replace(outcome, result=result)


def _reported(command: Command, scope: Scope) -> Result | None:
    with pointing_at(command.span):
        result = queries.run_query(command, scope)
    for note in result.notes if result is not None else ():
        scope.session.reporter.say(note)
    return result


def _table(nested: Command, scope: Scope) -> pa.Table:
    result = _reported(nested, scope)
    if result is None:
        raise BertqlError("this gives no table", "Put a query here, such as SELECT.", nested.span)
    return result.table
