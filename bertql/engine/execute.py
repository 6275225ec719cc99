"""The life of a statement, stage by stage. Start reading here."""

from dataclasses import replace

from bertql.common.errors import BertqlError
from bertql.common.interrupts import interruptible
from bertql.engine.plan import Plan
from bertql.engine.scope import Scope
from bertql.engine.session import Session
from bertql.engine.steps import Output
from bertql.language.statements import Statement

_RESTARTS = 4


def execute(statement: Statement, session: Session) -> Output | None:
    """A statement sees one catalog. If it fails because a writer replaced a collection meanwhile, it starts again."""
    restarts = _RESTARTS
    while True:
        scope = Scope.latest(session)
        try:
            return _stages(statement, scope)
        except BertqlError:
            current = session.store.catalog().collections
            if not restarts or all(collection in current for collection in scope.catalog.collections):
                raise
        restarts -= 1


@interruptible()  # inside the restarts, so that Ctrl-C is never taken for a failed read
def _stages(statement: Statement, scope: Scope) -> Output | None:
    plan = Plan.resolve(statement, scope)  # reads the catalog alone
    plan.prepare()  # runs filters, reads pairs and samples; reads no vector and no weights
    output = plan.run()  # computes, then stores, writes or draws
    if output is not None and output.is_last_result:
        scope.session.last = output.table
    return _with_notes_on_files(output, scope)


def _with_notes_on_files(output: Output | None, scope: Scope) -> Output | None:
    notes = tuple(dict.fromkeys(scope.notes))
    for note in notes:
        scope.session.reporter.say(note)
    return output and replace(output, notes=(*notes, *output.notes))
