"""Whether several sets can be compared, and on which layers."""

from collections.abc import Sequence

from bertql.common.errors import BertqlError
from bertql.common.models import NO_MODEL
from bertql.common.text import listed
from bertql.engine.layers import Layer, choose_layers, describe_layers
from bertql.engine.scope import Scope
from bertql.engine.sets import EncodedSet, Leaf
from bertql.language.syntax import Clause


def common_layers(
    leaves: Sequence[Leaf], clause: Clause | None, every_by_default: bool, scope: Scope, any_width: bool = False
) -> list[Layer]:
    """Beside a model's vectors, LAYER means that model's layers, and imported vectors are the same in each."""
    _require_stored_if_imported(leaves)
    layered = _of_models(leaves)
    _require_one_model(layered, scope)
    if not any_width:
        _require_one_width(leaves)
    depth = min(leaf.model.depth for leaf in layered)
    return choose_layers(clause, _shared_layers(layered), depth, every_by_default)


def model_label(leaves: Sequence[Leaf], clause: Clause | None, scope: Scope) -> str:
    """The `model` column of a result over these sets. `clause` is the query's MODEL."""
    leaves = _of_models(leaves)
    if clause and leaves[0].model.name == NO_MODEL:
        raise BertqlError("imported vectors belong to no model", "Leave out MODEL.", clause.span)
    if clause and all(leaf.names_model for leaf in leaves):
        raise BertqlError("every set names its own model", "Leave out MODEL, or the @.", clause.span)
    return ", ".join(dict.fromkeys(scope.label(leaf.model.name) for leaf in leaves))


def _of_models(leaves: Sequence[Leaf]) -> Sequence[Leaf]:
    """Without the imported ones, unless there are no others."""
    return [leaf for leaf in leaves if leaf.model.name != NO_MODEL] or leaves[:1]


def _require_stored_if_imported(leaves: Sequence[Leaf]) -> None:
    for leaf in leaves:
        if isinstance(leaf, EncodedSet) and leaf.home and leaf.home.is_imported:
            hint = f'Write one stored word, as in {leaf.home.name}:"word", with [[ and ]] for literal brackets.'
            raise BertqlError(f"{leaf.home.name} is imported, so it has no model to encode text with", hint, leaf.span)


def _require_one_model(leaves: Sequence[Leaf], scope: Scope) -> None:
    first = leaves[0]
    other = next((leaf for leaf in leaves if leaf.model != first.model), None)
    if other is None:
        return
    names = [scope.label(leaf.model.name) for leaf in (first, other)]
    if other.model.name == first.model.name:
        hint = "Build the older collection again with REPLACE."
        raise BertqlError(
            f"{first.label} and {other.label} come from different weights of {names[0]}", hint, other.span
        )
    if unnamed := next((leaf for leaf in leaves if not leaf.names_model), None):
        hint = "To compare two models on purpose, give every operand its own @, as in en@base and en@tuned."
        raise BertqlError(f"this would compare vectors of {listed(names)}", hint, unnamed.span)


def _require_one_width(leaves: Sequence[Leaf]) -> None:
    first = leaves[0]
    if other := next((leaf for leaf in leaves if leaf.model.width != first.model.width), None):
        message = f"{first.label} is {first.model.width} wide and {other.label} {other.model.width}"
        hint = "Compare their scores instead, with a MODEL sweep."
        if NO_MODEL in (first.model.name, other.model.name):
            hint = "Map one onto the other with SHIFT procrustes(pairs), and no other shift, or compare their scores."
        raise BertqlError(message, hint, other.span)


def _shared_layers(leaves: Sequence[Leaf]) -> list[int]:
    shared = sorted(set.intersection(*(set(leaf.layers) for leaf in leaves)))
    if not shared:
        stored = dict.fromkeys(f"{leaf.label} has {describe_layers(leaf.layers)}" for leaf in leaves)
        raise BertqlError(f"the sets share no layer: {listed(stored)}", "Build one again with LAYER ALL REPLACE.")
    return shared
