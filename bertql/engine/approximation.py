"""What APPROX needs: an index holds a table's vectors as they are stored, and compares them by cosine."""

from collections.abc import Sequence

from bertql.common.errors import BertqlError, Span
from bertql.engine.kinds import WORDS
from bertql.engine.layers import describe_layers
from bertql.engine.scope import Scope
from bertql.engine.sets import VectorSet
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet

_OR_EXACT = "or leave APPROX out for an exact search."


def require_indexes(target: VectorSet, spaces: Sequence[Space], span: Span, scope: Scope) -> None:
    if not isinstance(target, StoredSet):
        raise BertqlError("only a stored set has an index", f"Search one, such as en.tokens, {_OR_EXACT}", span)
    for space in spaces:
        if not space.metric.is_plain_cosine:
            raise BertqlError(f"an index does not know METRIC {space.metric.name}", f"Use cosine, {_OR_EXACT}", span)
        if len(space.layer.members) > 1:
            raise BertqlError("a mean of layers has no index", f"Name one layer, {_OR_EXACT}", span)
        if space.shift.moves(target):
            hint = f"Use a shift that moves only the query, such as mean or procrustes, {_OR_EXACT}"
            raise BertqlError(f"SHIFT {space.shift.label} moves the vectors that the index holds", hint, span)
    indexed = target.table.indexes.layers()
    if missing := sorted(
        {target.collection.stored_layer(space.layer.members[0]) for space in spaces}.difference(indexed)
    ):
        name, layers = _written(target, scope), describe_layers(missing)
        others = f"It has one on layer {describe_layers(indexed)}. " * bool(indexed)
        hint = f"{others}Build it with: INDEX {name} LAYER {layers}"
        raise BertqlError(f"{name} has no index on layer {layers}", hint, span)


def _written(stored: StoredSet, scope: Scope) -> str:
    name = stored.collection.name + ("" if stored.kind is WORDS else f".{stored.kind.name}")
    if scope.catalog.find(stored.collection.name, scope.session.models.current(scope.catalog)) == stored.collection:
        return name
    model = scope.model_label(stored.collection)
    return f"{name}@{model}" if model.isidentifier() else f'{name}@"{model}"'
