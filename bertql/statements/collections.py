"""USE MODEL, SHOW and DROP COLLECTION, and what a collection may be called."""

from dataclasses import replace

import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at
from bertql.common.models import NO_MODEL, ModelName
from bertql.engine.layers import describe_layers
from bertql.engine.scope import Scope
from bertql.language.syntax import Command, File, Value
from bertql.statements.outputs import check_name
from bertql.store.catalog import slot_of

_DUCKDB_NAMES = ("main", "memory", "temp", "system", "information_schema", "pg_catalog")
_COLLECTIONS = pa.schema(
    [(name, pa.string()) for name in ("name", "model", "layers")]
    + [(name, pa.int64()) for name in ("words", "tokens", "contexts", "corpus_tokens")]
    + [("created", pa.string())]
)
_MODELS = pa.schema(
    [(name, pa.string()) for name in ("model", "location", "revision")]
    + [("current", pa.bool_()), ("random", pa.bool_())]
    + [(name, pa.int64()) for name in ("layers", "width", "collections")]
)


def check_collection_name(name: Value, model: ModelName, scope: Scope) -> None:
    check_name(name)
    if name.value in _DUCKDB_NAMES:
        raise BertqlError(f"SQL has its own use for the name {name.value}", "Choose another name.", name.span)
    with pointing_at(name.span):
        scope.catalog.require_free(name.value, model)


def use_model(command: Command, scope: Scope) -> None:
    written, session = command.operands[0], scope.session
    if not isinstance(written, File):
        session.model = scope.named_model(written)
        return
    with pointing_at(written.span):
        model = scope.aliases.get(written.path.lower()) or ModelName.written_as(written.path)
    session.model = model = replace(model, random=model.random or "random" in command.clauses)
    if alias := command.value("alias"):
        session.aliases.pop(alias, None)  # the latest alias is the one that results show
        session.aliases[alias] = model


def drop_collection(command: Command, scope: Scope) -> None:
    """Also removes what an interrupted build of that name left behind."""
    reference, store = command.operands[0], scope.session.store
    if reference.part is not None:
        hint = f"To remove all its tables, write: DROP COLLECTION {reference.name}"
        raise BertqlError("a collection is dropped whole", hint, reference.span)
    store.require_writable()
    found = scope.find_collection(reference)
    possible = [slot_of(reference.name, model) for model in (scope.model_of(reference), NO_MODEL)]
    slots = [slot for slot in possible if (found and found.slot == slot) or any(store.workspace(slot).glob("*"))]
    if not slots:
        if "if_exists" not in command.clauses:
            scope.collection(reference)
        return
    for slot in slots:
        with store.holding(slot, lambda: scope.session.reporter.say(f"{reference.name}: waiting for another process")):
            store.withdraw(slot)
    scope.session.reporter.say(f"{reference.name}: dropped")


def _show_collections(_command: Command, scope: Scope) -> pa.Table:
    rows = [
        {"name": found.name, "model": scope.label(found.model.name), "layers": describe_layers(found.layers)}
        | {"created": found.created, **found.counts}
        for found in scope.catalog.collections
    ]
    return pa.Table.from_pylist(sorted(rows, key=lambda row: (row["name"], row["model"])), _COLLECTIONS)


def _show_collection(command: Command, scope: Scope) -> pa.Table:
    found = scope.collection(command.operands[0])
    model = found.model
    weights = {"model": model.name.location + " (random)" * model.name.random, "revision": model.revision}
    properties = {
        "name": found.name,
        **({"width": model.width} if found.is_imported else weights),
        "built_by": found.verb.upper(),
        "created": found.created,
        **found.origin,
        **found.counts,
        **{name: "all" if value is None else value for name, value in found.options.items()},
        "layers": describe_layers(found.layers),
    }
    return pa.table({"property": list(properties), "value": [str(value) for value in properties.values()]})


def _show_models(_command: Command, scope: Scope) -> pa.Table:
    rows = []
    for model in scope.known_models:
        stored = scope.catalog.built_with(model)
        row = {"model": scope.label(model), "current": model == scope.model, "collections": len(stored), **vars(model)}
        if stored:
            info = stored[-1].model
            row |= {"revision": info.revision, "layers": info.depth + 1, "width": info.width}
        rows.append(row)
    return pa.Table.from_pylist(rows, _MODELS)


SHOW = {"show_collections": _show_collections, "show_collection": _show_collection, "show_models": _show_models}
