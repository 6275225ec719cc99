"""The map of a statement's life: pin a catalog, bind, run, then store or draw the result."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

import pyarrow as pa

from bertql.errors import BertqlError, pointing_at
from bertql.language.syntax import Command
from bertql.planner.scope import Scope
from bertql.planner.session import Session
from bertql.results.result import Outcome, Result
from bertql.statements import outputs, queries

_ATTEMPTS = 5
# Statements that give no table, as (module, function). They are imported on use, which keeps queries quick to start.
_ACTIONS = {
    "ingest": ("builds", "run_build"),
    "isolate": ("builds", "run_build"),
    "corrupt": ("builds", "run_build"),
    "use_model": ("collections", "use_model"),
    "drop_collection": ("collections", "drop_collection"),
    "assertion": ("queries", "check_assertion"),
    "plot_table": ("outputs", "plot_table"),
}


def execute(command: Command, session: Session) -> Outcome:
    """A statement sees one catalog. If it fails because a writer replaced a collection meanwhile, it starts again."""
    for attempt in range(1, _ATTEMPTS + 1):
        catalog = session.store.catalog()
        try:
            return _execute(command, Scope(session, catalog, session.current_model(catalog), _nested_table))
        except BertqlError:
            current = session.store.catalog().collections
            if attempt == _ATTEMPTS or all(collection in current for collection in catalog.collections):
                raise
    raise AssertionError("unreachable")


def _execute(command: Command, scope: Scope) -> Outcome:
    if command.verb in _ACTIONS:
        module, function = _ACTIONS[command.verb]
        action: Callable[[Command, Scope], Outcome | None] = getattr(
            import_module(f"bertql.statements.{module}"), function
        )
        return action(command, scope) or Outcome()
    if command.verb == "explain":
        from bertql.statements.explain import explain

        result: Result | None = explain(command.operands[0], scope)
    elif outputs.is_needed(command, scope):
        result = _reported(command, scope)
    else:
        return Outcome()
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


def _nested_table(command: Command, scope: Scope) -> pa.Table:
    result = _reported(command, scope)
    if result is None:
        raise BertqlError("this gives no table", "Put a query here, such as SELECT.", command.span)
    return result.table
