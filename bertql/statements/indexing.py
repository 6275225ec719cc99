"""INDEX: an approximate index on layers of a table, for NEAREST … APPROX."""

from collections.abc import Iterator

from bertql.common.errors import BertqlError
from bertql.common.text import byte_size
from bertql.engine.comparable import common_layers
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.sets import StoredSet
from bertql.language.syntax import Command, Reference


def run_index(command: Command, scope: Scope) -> None:
    found, layers = _bind(command, scope)
    store, reporter = scope.session.store, scope.session.reporter
    store.require_writable()
    with store.holding(found.home.slot, lambda: reporter.say(f"{found.label}: waiting for another process")):
        if found.home not in store.catalog().collections:
            raise BertqlError(f"{found.home.name} was replaced or dropped meanwhile", "Run INDEX again.", found.span)
        for layer in layers:
            if _is_done(command, found, layer):
                reporter.say(f"{found.label}: layer {layer} is already indexed")
                continue
            with reporter.task(f"indexing layer {layer} of {found.label}"):
                found.table.indexes.build(layer)
            reporter.say(f"{found.label}: indexed {len(found):,} vectors of layer {layer}")


def index_steps(command: Command, scope: Scope) -> Iterator[tuple[str, str]]:
    found, layers = _bind(command, scope)
    for layer in layers:
        if _is_done(command, found, layer):
            yield "index", f"nothing to do: layer {layer} of {found.label} is already indexed"
        else:
            yield "index", f"{len(found):,} vectors of layer {layer} of {found.label}, by cosine"
            yield "disk", f"at most about {byte_size(len(found) * found.width)}"


def _bind(command: Command, scope: Scope) -> tuple[StoredSet, list[int]]:
    written, clause = command.operands[0], command.clauses.get("layer")
    if not isinstance(written, Reference):
        hint = "Name one, such as en or en.tokens. A filter goes in the query: NEAREST (en WHERE …) TO … APPROX"
        raise BertqlError("an index covers a whole table", hint, written.span)
    found = bind_stored(written, scope)
    layers = common_layers([found], clause, False, scope)
    if clause and any(len(layer.members) > 1 for layer in layers):
        raise BertqlError("a mean of layers is not stored, so it cannot be indexed", "Name a layer.", clause.span)
    return found, [layer.members[0] for layer in layers]


def _is_done(command: Command, found: StoredSet, layer: int) -> bool:
    return "replace" not in command.clauses and layer in found.table.indexes.layers()
